// The Chat view.
import { writeAnswer } from "./answer.js";
import { ApiError } from "./api.js";
import * as composer from "./composer.js";
import * as conversations from "./conversations.js";
import { announce, ask, byId, el, errorText, fill, showDialog, toast } from "./dom.js";
import { AnswerView, questionElement } from "./message.js";
import { changes, loadedModel, server, stackName } from "./state.js";

/**
 * @typedef {import("./conversations.js").Conversation} Conversation
 * @typedef {import("./conversations.js").Message} Message
 */

const SAVE_EVERY_MS = 5000;
const scroller = byId("scroller", HTMLElement);
const chooser = byId("model", HTMLSelectElement);

let current = conversations.create();
/**
 * The answers being written; one goes on when the user looks at another conversation.
 * @type {Map<Conversation, {view: AnswerView, controller: AbortController}>}
 */
const writing = new Map();

/**
 * Follows the end of the text, unless the user has scrolled away from it.
 * @param {() => void} change
 */
function keepingEndInView(change) {
  const atEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  change();
  if (atEnd) scroller.scrollTop = scroller.scrollHeight;
}

/** @returns {import("./state.js").Model[]} */
function chatModels() {
  return server.models.filter(({ capabilities }) => capabilities.includes("completion"));
}

/** @returns {HTMLElement} */
function welcome() {
  const title = el("h1", {}, chatModels().length ? "What would you like to know?" : "There is no model yet");
  const text = chatModels().length
    ? "The model runs on your own hardware."
    : el("a", { href: "#/models" }, "Get one in Models");
  return el("div", { class: "welcome" }, title, text);
}

function drawBar() {
  const models = chatModels();
  if (!models.some(({ name }) => name === current.model))
    current.model = (models.find(({ name }) => loadedModel(name)) ?? models[0])?.name ?? current.model;
  fill(chooser, ...models.map(({ name }) => new Option(name, name, false, name === current.model)));
  chooser.hidden = !models.length;
  const stack = loadedModel(current.model)?.stack;
  const tone = stack?.backend === "cpu" ? "" : "good";
  Object.assign(byId("device", HTMLElement), {
    hidden: !stack,
    className: `badge ${tone}`,
    textContent: stack && stackName(stack),
  });
  composer.allowImages(
    models.some(({ name, capabilities }) => name === current.model && capabilities.includes("vision")),
  );
  for (const id of ["open-export", "delete-chat"]) byId(id, HTMLButtonElement).disabled = !current.messages.length;
}

/**
 * @param {Message} message
 * @param {number} index
 * @returns {HTMLElement}
 */
function messageElement(message, index) {
  const job = writing.get(current);
  const before = current.messages.slice(0, index);
  if (message.role === "user")
    return questionElement(message, job ? null : (content) => answer([...before, { ...message, content }]));
  if (job?.view.message === message) return job.view.element;
  const view = new AnswerView(message);
  view.drawFinished(!job && index === current.messages.length - 1 ? () => answer(before) : null);
  return view.element;
}

function draw() {
  drawBar();
  fill(byId("messages", HTMLElement), ...current.messages.map(messageElement), !current.messages.length && welcome());
  composer.showBusy(writing.has(current));
}

/**
 * Makes these the current conversation's messages, and answers the last.
 * @param {Message[]} messages
 */
async function answer(messages) {
  const conversation = current;
  const replaced = messages.length > conversation.messages.length ? null : conversation.messages;
  /** @type {Message} */
  const reply = { role: "assistant", content: "" };
  const job = { view: new AnswerView(reply), controller: new AbortController() };
  conversation.messages = [...messages, reply];
  writing.set(conversation, job);
  history.replaceState(null, "", conversations.linkTo(conversation.id));
  job.view.drawWriting("");
  draw();
  composer.focus();
  scroller.scrollTop = scroller.scrollHeight;
  if (!replaced) conversations.save(conversation);
  const saving = setInterval(() => reply.content && conversations.save(conversation), SAVE_EVERY_MS);
  let frame = 0;
  await writeAnswer(conversation, reply, job.controller.signal, (step) => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => keepingEndInView(() => job.view.drawWriting(step)));
  }).catch((error) =>
    Object.assign(reply, job.controller.signal.aborted ? { stats: "Stopped" } : { error: errorText(error) }),
  );
  clearInterval(saving);
  cancelAnimationFrame(frame);
  if (!writing.delete(conversation)) return;
  // A regeneration that brought nothing must not cost the answer that was there.
  if (replaced?.at(-1)?.content && replaced.at(-2) === messages.at(-1) && !reply.content && !reply.thinking) {
    conversation.messages = replaced;
    if (reply.error) toast(reply.error);
  }
  if (conversation === current) keepingEndInView(draw);
  announce(reply.content);
  conversations.save(conversation);
}

/**
 * @param {string} content
 * @param {string[]} images
 * @returns {boolean}
 */
function send(content, images) {
  if (!chatModels().length) toast("There is no model to answer yet. Get one in Models.");
  if (!chatModels().length || writing.has(current)) return false;
  answer([...current.messages, { role: "user", content, ...(images.length > 0 && { images }) }]);
  return true;
}

async function editSettings() {
  const dialog = byId("settings", HTMLDialogElement);
  const system = /** @type {HTMLTextAreaElement} */ (dialog.querySelector("textarea"));
  const numbers = [...dialog.querySelectorAll("input")];
  system.value = current.system;
  for (const field of numbers) field.value = String(current.options[field.name] ?? "");
  if (!(await showDialog(dialog))) return;
  current.system = system.value.trim();
  current.options = Object.fromEntries(
    numbers.filter((field) => field.value).map((field) => [field.name, field.valueAsNumber]),
  );
  localStorage.setItem("settings", JSON.stringify({ system: current.system, options: current.options }));
  if (current.messages.length) conversations.save(current);
}

async function deleteCurrent() {
  const conversation = current;
  if (!(await ask("Delete this conversation?", conversation.title, "Delete"))) return;
  writing.get(conversation)?.controller.abort();
  writing.delete(conversation);
  await conversations.remove(conversation.id);
  location.hash = "#/chat/new";
}

async function exportCurrent() {
  const format = await ask(
    "Export this conversation",
    "JSON can be opened in a terminal chat with /load.",
    "Markdown",
    "JSON",
  );
  if (format) conversations.download(current, format);
}

/**
 * @param {string} id
 * @param {unknown} error
 */
async function reportUnopened(id, error) {
  if (!(error instanceof ApiError && error.status === 400)) toast(error);
  else if (await ask("This conversation cannot be opened", errorText(error), "Delete")) await conversations.remove(id);
}

/**
 * @param {string} id "" for the one that was showing, "new" for an empty one
 * @returns {Promise<Conversation>}
 */
async function find(id) {
  if (id === "new") return conversations.create();
  if (!id || id === current.id) return current;
  const unfinished = [...writing.keys()].find((conversation) => conversation.id === id);
  return unfinished ?? conversations.open(id).catch((error) => (reportUnopened(id, error), conversations.create()));
}

/** @param {string} id see find */
export async function show(id) {
  const asked = location.hash;
  const found = await find(id);
  if (location.hash !== asked) return;
  current = found;
  history.replaceState(null, "", current.messages.length ? conversations.linkTo(current.id) : "#/chat");
  draw();
  scroller.scrollTop = scroller.scrollHeight;
  composer.focus();
}

/** @param {string} model starts a new conversation with it */
export function chatWith(model) {
  localStorage.setItem("model", model);
  location.hash = "#/chat/new";
}

export function start() {
  const stop = () => writing.get(current)?.controller.abort();
  composer.start(send);
  changes.addEventListener("change", () => (current.messages.length ? drawBar() : draw()));
  chooser.addEventListener("change", () => {
    current.model = chooser.value;
    localStorage.setItem("model", chooser.value);
    drawBar();
  });
  byId("chat", HTMLElement).addEventListener("keydown", (event) => event.key === "Escape" && stop());
  byId("stop", HTMLElement).addEventListener("click", stop);
  byId("open-settings", HTMLElement).addEventListener("click", editSettings);
  byId("open-export", HTMLElement).addEventListener("click", exportCurrent);
  byId("delete-chat", HTMLElement).addEventListener("click", deleteCurrent);
}
