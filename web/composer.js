// The box that a message is written in, with its pictures.
import { byId, el, fill, iconButton, toast } from "./dom.js";

const MAX_IMAGES = 8;
const MAX_IMAGE_SIDE = 2048;

const form = byId("composer", HTMLFormElement);
const prompt = byId("prompt", HTMLTextAreaElement);
const picker = byId("files", HTMLInputElement);
/** @type {string[]} */
let images = [];
let seesImages = false;

/**
 * @param {string} image bare base64
 * @returns {HTMLImageElement}
 */
export function picture(image) {
  return el("img", { src: `data:image/jpeg;base64,${image}`, alt: "Attached image" });
}

/**
 * The engine reads few formats and ignores a photo's rotation, so every picture is redrawn as a JPEG.
 * @param {File} file
 * @returns {Promise<string>}
 */
async function encode(file) {
  const bitmap = await createImageBitmap(file).catch(() =>
    Promise.reject(new Error(`“${file.name}” is not a picture that this browser can read.`)),
  );
  const scale = Math.min(1, MAX_IMAGE_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = el("canvas", {});
  canvas.width = Math.ceil(bitmap.width * scale);
  canvas.height = Math.ceil(bitmap.height * scale);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.fillStyle = "white";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/jpeg", 0.92).split(",")[1];
}

function draw() {
  const removable = images.map((image, index) =>
    el(
      "span",
      {},
      picture(image),
      iconButton("close", "Remove image", () => {
        images.splice(index, 1);
        draw();
        prompt.focus();
      }),
    ),
  );
  fill(byId("attachments", HTMLElement), ...removable);
  prompt.style.height = "auto";
  if (prompt.value) prompt.style.height = `${prompt.scrollHeight}px`;
}

/** @param {File[]} files */
async function attach(files) {
  if (!seesImages) return toast("This model cannot see images. Choose one that Models marks with “vision”.");
  for (const file of files) {
    if (images.length === MAX_IMAGES) return toast(`A message can have ${MAX_IMAGES} images at most.`);
    await encode(file).then((image) => images.push(image), toast);
    draw();
  }
}

/** @param {boolean} sees whether the chosen model takes images */
export function allowImages(sees) {
  seesImages = sees;
  byId("attach", HTMLElement).hidden = !sees;
}

/** @param {boolean} busy */
export function showBusy(busy) {
  const hadFocus = form.contains(document.activeElement);
  byId("send", HTMLElement).hidden = busy;
  byId("stop", HTMLElement).hidden = !busy;
  if (hadFocus) focus();
}

/** On a phone that would open the keyboard over the answer. */
export function focus() {
  if (matchMedia("(hover: hover)").matches) prompt.focus();
}

/**
 * Enter sends and Shift+Enter starts a line, except on a touch screen or while an input method is composing.
 * @param {HTMLTextAreaElement} field
 */
export function sendOnEnter(field) {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    field.form?.requestSubmit();
  });
}

/** @param {(content: string, images: string[]) => boolean} send false leaves the message in the box */
export function start(send) {
  sendOnEnter(prompt);
  prompt.addEventListener("input", draw);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!(prompt.value.trim() || images.length) || !send(prompt.value, images)) return;
    prompt.value = "";
    images = [];
    draw();
  });
  byId("attach", HTMLElement).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => attach([...(picker.files ?? [])]).finally(() => (picker.value = "")));
  prompt.addEventListener("paste", ({ clipboardData }) => {
    // Office programs put a picture of the copied text on the clipboard too.
    if (clipboardData?.files.length && !clipboardData.getData("text/plain")) attach([...clipboardData.files]);
  });
  const view = byId("chat", HTMLElement);
  view.addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
  view.addEventListener("drop", (event) => {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    attach([...event.dataTransfer.files]);
  });
}
