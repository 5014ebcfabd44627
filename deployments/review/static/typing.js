// What has been typed into an editor and not yet saved. It outlives a reload and a closed tab.

const KEY = `typing ${location.pathname}`;

const keyOf = (record) => `${record.record} ${record.source}`;
const kept = () => JSON.parse(localStorage.getItem(KEY)) ?? {};

// As {version, pointer, origin, text}.
export const typingIn = (record) => kept()[keyOf(record)];

// The number of the record in which this tab has typed last, if that is not finished.
export const lastTypedIn = () => sessionStorage.getItem(KEY);

export function keepTyping(record, typing) {
  localStorage.setItem(KEY, JSON.stringify({ ...kept(), [keyOf(record)]: typing }));
  if (typing) sessionStorage.setItem(KEY, record.record);
  else sessionStorage.removeItem(KEY);
}

export const forgetTyping = (record) => typingIn(record) && keepTyping(record, undefined);

export function forgetAllTyping() {
  localStorage.removeItem(KEY);
  sessionStorage.removeItem(KEY);
}
