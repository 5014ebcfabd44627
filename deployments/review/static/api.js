// Paths are relative, so that the app works wherever it is mounted.

// Each tab has leases of its own.
const desk = crypto.getRandomValues(new Uint32Array(2)).join("-");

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
  const reply = await fetch(`api/${path}`, { headers, ...options }).catch(() => {
    throw new Refusal({ code: "offline", message: "the server can't be reached" });
  });
  if (reply.ok) return reply;
  const unexplained = { code: "failed", message: `the server answered ${reply.status}` };
  const { error = unexplained } = await reply.json().catch(() => ({}));
  if (error.code === "sign_in_required") dispatchEvent(new Event("signedout"));
  throw new Refusal(error);
}

export const get = async (path, query = {}) => (await send(`${path}?${new URLSearchParams(query)}`)).json();

export const post = async (path, body = {}, options = {}) =>
  (await send(path, { method: "POST", body: JSON.stringify(body), ...options })).json();
