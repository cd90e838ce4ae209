// Getting one answer from the server.
import { ApiError, stream } from "./api.js";
import { withSystem } from "./conversations.js";
import { facts } from "./dom.js";
import { loadedModel, refreshStatus, stackName } from "./state.js";
import { follow } from "./task.js";

/**
 * @typedef {import("./conversations.js").Conversation} Conversation
 * @typedef {import("./conversations.js").Message} Message
 */

/**
 * @param {Message} answer
 * @param {string} text
 */
function addNote(answer, text) {
  answer.notes = [...new Set([...(answer.notes ?? []), text])];
}

/**
 * Fills in `answer`, the conversation's last message, calling `changed` with what the server is doing, if it says.
 * @param {Conversation} conversation
 * @param {Message} answer
 * @param {AbortSignal} signal
 * @param {(step: string) => void} changed
 */
export async function writeAnswer(conversation, answer, signal, changed) {
  const { model, options } = conversation;
  const loaded = loadedModel(model);
  if (loaded?.state !== "ready" || loaded.task !== "generate") {
    changed("loading the model");
    await follow("gfxrun/v1/load", { model, context: options.num_ctx }, signal, ({ kind, text }) => {
      if (kind === "warning") addNote(answer, text);
      changed(kind === "warning" ? "" : text);
    });
    await refreshStatus();
    changed("");
  }
  const messages = withSystem(conversation)
    .filter(({ content, images }) => content || images?.length)
    .map(({ role, content, images }) => ({ role, content, images }));
  for await (const event of stream("api/chat", { model, messages, options }, signal)) {
    answer.content += event.message?.content ?? "";
    if (event.message?.thinking) answer.thinking = (answer.thinking ?? "") + event.message.thinking;
    if (event.dropped_turns) {
      const turns = event.dropped_turns === 1 ? "turn" : `${event.dropped_turns} turns`;
      addNote(answer, `The model did not see the oldest ${turns}: the conversation is longer than its context.`);
    }
    changed("");
    if (!event.done) continue;
    const stack = loadedModel(model)?.stack;
    const speed = event.eval_count > 1 && event.eval_duration && (1e9 * event.eval_count) / event.eval_duration;
    answer.stats = facts(
      stack && stackName(stack),
      speed && `${speed.toFixed(1)} tokens/s`,
      `${event.eval_count} token${event.eval_count === 1 ? "" : "s"}`,
    );
    if (event.done_reason === "length")
      addNote(answer, "The answer was cut off at its length limit or the end of the context.");
    return;
  }
  throw new ApiError("the answer broke off");
}
