// A model's text as elements. HTML in it is shown as text; what marked makes is then cut down to a list of inert tags.
import { copyButton, el } from "./dom.js";

const TAGS = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul";

/**
 * @param {string} text
 * @returns {string}
 */
function escaped(text) {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

const parser = new marked.Marked({
  breaks: true,
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    // Fetching a picture would tell its host what the model chose to put in the address.
    image: (/** @type {{href: string, text: string}} */ image) =>
      `<a href="${escaped(image.href)}">${escaped(image.text || image.href)}</a>`,
    checkbox: (/** @type {{checked: boolean}} */ box) => (box.checked ? "☑ " : "☐ "),
  },
});

/** @param {HTMLPreElement} pre */
function frameCode(pre) {
  const language = pre.firstElementChild?.className.replace(/^language-/, "") || "text";
  const copy = copyButton("Copy code", (pre.textContent ?? "").replace(/\n$/, ""));
  const frame = el("div", { class: "code" }, el("header", {}, language, copy));
  pre.tabIndex = 0;
  pre.replaceWith(frame);
  frame.append(pre);
}

/**
 * @param {string} text
 * @returns {Node[]}
 */
function render(text) {
  let html;
  try {
    html = parser.parse(text);
  } catch {
    html = `<pre>${escaped(text)}</pre>`; // nested past the browser's stack
  }
  const fragment = DOMPurify.sanitize(html, {
    ALLOWED_TAGS: TAGS.split(" "),
    ALLOWED_ATTR: ["align", "class", "href", "start"],
    ADD_URI_SAFE_ATTR: ["align", "start"],
    ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:)/i,
    RETURN_DOM_FRAGMENT: true,
  });
  for (const link of fragment.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  fragment.querySelectorAll("pre").forEach(frameCode);
  return [...fragment.childNodes];
}

/**
 * Blocks that have not changed are kept, so a selection in them survives while the answer grows.
 * @param {HTMLElement} parent
 * @param {string} text
 */
export function showMarkdown(parent, text) {
  const nodes = render(text);
  let kept = 0;
  while (kept < nodes.length && nodes[kept].isEqualNode(parent.childNodes[kept])) kept++;
  while (parent.childNodes.length > kept) parent.lastChild?.remove();
  parent.append(...nodes.slice(kept));
}
