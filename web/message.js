// One message of a conversation, as elements.
import { picture, sendOnEnter } from "./composer.js";
import { button, copyButton, el, fill, iconButton, notice, sentence } from "./dom.js";
import { showMarkdown } from "./markdown.js";

/** @typedef {import("./conversations.js").Message} Message */

/**
 * @param {Message} message
 * @param {(content: string) => void} send
 * @param {() => void} cancel
 * @returns {HTMLFormElement}
 */
function editor(message, send, cancel) {
  const field = el("textarea", { rows: "4", "aria-label": "Edited message", required: "" }, message.content);
  const hint = el("span", { class: "hint grow" }, "Sending replaces everything after this message.");
  const buttons = [button("Cancel", cancel), el("button", { class: "primary" }, "Send again")];
  const form = el("form", {}, field, el("div", { class: "row end" }, hint, ...buttons));
  sendOnEnter(field);
  field.addEventListener("keydown", (event) => event.key === "Escape" && cancel());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    send(field.value);
  });
  return form;
}

/**
 * @param {Message} message
 * @param {((content: string) => void) | null} resend null while an answer is being written
 * @returns {HTMLElement}
 */
export function questionElement(message, resend) {
  const article = el("article", { class: "message user", "aria-label": "You" });
  const edit = iconButton("edit", "Edit", () => {
    if (resend)
      fill(
        article,
        editor(message, resend, () => (fill(article, ...shown), edit.focus())),
      );
    article.querySelector("textarea")?.focus();
  });
  const shown = [
    el("div", { class: "pictures" }, ...(message.images ?? []).map(picture)),
    message.content && el("div", { class: "bubble" }, message.content),
    el("div", { class: "actions" }, copyButton("Copy message", message.content), resend && edit),
  ];
  fill(article, ...shown);
  return article;
}

export class AnswerView {
  /** @param {Message} message */
  constructor(message) {
    this.message = message;
    this.summary = el("summary", {});
    this.thoughts = el("div", {});
    this.reasoning = el("details", { class: "reasoning" }, this.summary, this.thoughts);
    this.body = el("div", { class: "markdown" });
    this.footer = el("div", {});
    const parts = [this.reasoning, this.body, this.footer];
    this.element = el("article", { class: "message assistant", "aria-label": "Answer" }, ...parts);
  }

  /**
   * @param {boolean} writing
   * @param {import("./dom.js").Child[]} last what follows the text and the notes
   */
  #draw(writing, ...last) {
    const { content, thinking = "", notes = [], error } = this.message;
    this.element.setAttribute("aria-busy", String(writing));
    this.reasoning.hidden = !thinking;
    this.summary.textContent = writing && !content ? "Thinking…" : "Reasoning";
    this.thoughts.textContent = thinking.trim();
    showMarkdown(this.body, content);
    fill(this.footer, ...notes.map((note) => notice(note, "warn")), error && notice(error, "bad"), ...last);
  }

  /** @param {string} step what the server is doing; may be "" */
  drawWriting(step) {
    this.#draw(true, el("div", { class: "actions" }, el("span", { class: "hint working" }, sentence(step))));
  }

  /** @param {(() => void) | null} regenerate */
  drawFinished(regenerate) {
    const { content, stats } = this.message;
    const actions = [
      content && copyButton("Copy answer", content),
      regenerate && iconButton("redo", "Regenerate", regenerate),
      el("span", { class: "hint" }, stats),
    ];
    this.#draw(false, el("div", { class: "actions" }, ...actions));
  }
}
