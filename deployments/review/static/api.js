// Paths are relative, so that the app works wherever it is mounted.

const ATTEMPTS = 4;
const PATIENCE_MS = 20_000;
const NO_ANSWER = ["offline", "failed", "store_unavailable"];

// Each tab has leases of its own, and keeps them through a reload.
const desk = sessionStorage.getItem("desk") ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
sessionStorage.setItem("desk", desk);

class Refusal extends Error {
  constructor({ code, message, ...details }) {
    super(message);
    Object.assign(this, { code, details });
  }
}

export async function send(path, options = {}) {
  const headers = {
    "Content-Type": "application/json",
    "X-Desk": desk,
    "X-Reviewer": encodeURIComponent(localStorage.getItem("reviewer") ?? ""),
  };
  const reply = await fetch(`api/${path}`, { headers, ...options }).catch(unreachable);
  if (reply.ok) return reply;
  const unexplained = { code: "failed", message: `the server answered ${reply.status}` };
  const { error = unexplained } = await reply.json().catch(() => ({}));
  if (error.code === "sign_in_required") dispatchEvent(new Event("signedout"));
  throw new Refusal(error);
}

function unreachable() {
  throw new Refusal({ code: "offline", message: "the server can't be reached" });
}

export const withQuery = (path, query) => `${path}?${new URLSearchParams(query)}`;

export const get = async (path, query = {}) => (await send(withQuery(path, query))).json().catch(unreachable);

export const post = async (path, body = {}, options = {}) =>
  (await send(path, { method: "POST", body: JSON.stringify(body), ...options })).json().catch(unreachable);

// For a request that changes something. The server does it once, however often it is sent.
// Without any answer, nobody knows whether it was done, and the refusal's code is "unknown".
export async function postUntilAnswered(path, body, { patience = PATIENCE_MS } = {}) {
  if (!navigator.onLine) return post(path, body);
  for (let attempt = 1; ; attempt++) {
    try {
      return await post(path, body, { signal: AbortSignal.timeout(patience) });
    } catch (refusal) {
      if (!NO_ANSWER.includes(refusal.code)) throw refusal;
      if (attempt === ATTEMPTS) throw new Refusal({ code: "unknown", message: refusal.message });
    }
    dispatchEvent(new Event("retrying"));
    await new Promise((resume) => setTimeout(resume, 250 * attempt ** 2));
  }
}
