// What has been typed into an editor and not yet saved. It outlives a reload or a change of page.

const KEY = `typing ${location.pathname}`;

// As {record, pointer, before, text}, where `before` is the value that it is to replace.
export const keptTyping = () => JSON.parse(sessionStorage.getItem(KEY));
export const keepTyping = (typing) => sessionStorage.setItem(KEY, JSON.stringify(typing));
export const forgetTyping = () => sessionStorage.removeItem(KEY);
