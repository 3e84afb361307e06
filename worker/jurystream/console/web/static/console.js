// Keys, blurring, and the next post without a page load. Every form also works without this file.
"use strict";

const POLL = 2000;
let busy = false;
let latest = 0;
let poll;

function setBusy(now) {
  busy = document.body.classList.toggle("busy", now);
}

async function swap(url, options = {}) {
  if (busy) return;
  setBusy(!options.polling);
  const own = ++latest;
  try {
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(70000) });
    const next = new DOMParser().parseFromString(await response.text(), "text/html");
    if (own !== latest) return;
    if (new URL(response.url).pathname === "/sign-in") return location.assign(response.url);
    const [page, fresh] = [document, next].map((each) => each.getElementById("page"));
    if (!fresh) throw new Error("the answer is no page of ours");
    document.getElementById("offline").hidden = true;
    if (options.polling && (!response.ok || page.isEqualNode(fresh))) return;
    const { id, selectionStart, selectionEnd } = document.activeElement;
    page.replaceWith(fresh);
    document.title = next.title;
    history.replaceState(null, "", response.url);
    const said = [...fresh.querySelectorAll("[data-say]")].map((each) => each.textContent);
    document.getElementById("said").textContent = said.join(". ");
    const focused = id ? document.getElementById(id) : null;
    focused?.focus({ preventScroll: true });
    focused?.setSelectionRange?.(selectionStart, selectionEnd);
    showEvidence();
  } catch {
    document.getElementById("offline").hidden = false;
  } finally {
    if (!options.polling) setBusy(false);
    watchEmptyQueue();
  }
}

function showEvidence() {
  if (!document.querySelector(".queue")) return;
  scrollTo(0, 0);
  // A notice comes first in the page, and must not be scrolled away.
  document.querySelector(".notice, mark")?.scrollIntoView({ block: "nearest" });
}

// A tab in the background takes no post away from the others.
function watchEmptyQueue() {
  clearTimeout(poll);
  const url = document.querySelector("[data-poll]")?.dataset.poll;
  if (url && !document.hidden) poll = setTimeout(() => swap(url, { polling: true }), POLL);
}

function nextBlur(button) {
  const [blurs, root] = [button.dataset.blurs.split(" "), document.documentElement];
  root.dataset.blur = blurs[(blurs.indexOf(root.dataset.blur) + 1) % blurs.length];
  button.querySelector("span").textContent = root.dataset.blur;
  document.cookie = `jurystream_blur=${root.dataset.blur}; path=/; max-age=31536000; samesite=lax`;
  document.querySelector(".revealed")?.classList.remove("revealed");
}

document.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-swap]")) return;
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target, event.submitter));
  swap(event.target.action, { method: "POST", body });
});

document.addEventListener("click", (event) => {
  const target = event.target.closest("a, button");
  if (target?.matches("a[data-swap]") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    swap(target.href);
  } else if (target?.matches(".reveal")) {
    target.closest(".content").classList.toggle("revealed");
  } else if (target?.id === "blur") {
    nextBlur(target);
  }
});

document.addEventListener("keydown", (event) => {
  const typing = event.target.closest("input, textarea, select");
  const command = event.ctrlKey || event.metaKey;
  if (typing && command && event.key === "Enter") typing.form.requestSubmit();
  // A key that is held down must not decide the next post too.
  if (typing || command || event.altKey || event.repeat) return;
  const key = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.toLowerCase();
  const button = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (button) {
    event.preventDefault();
    button.click();
  }
});

document.addEventListener("visibilitychange", watchEmptyQueue);
showEvidence();
watchEmptyQueue();
