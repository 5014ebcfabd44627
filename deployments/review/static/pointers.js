// JSON Pointers, and where the arrow keys lead among a record's fields.

export const parentOf = (pointer) => pointer.slice(0, pointer.lastIndexOf("/"));
export const indexOf = (item) => Number(item.slice(item.lastIndexOf("/") + 1));
export const isInside = (pointer, above) => pointer.startsWith(`${above}/`);
export const columnOf = (cell) => cell.pointer.slice(cell.item.length);

// The same column in another row. The row may be one that the page has not fetched yet.
export const inRow = (cell, index) => `${parentOf(cell.item)}/${index}${columnOf(cell)}`;

export function neighbour(record, field, direction) {
  const position = record.fields.indexOf(field);
  const inOrder = (by) => record.fields[position + by]?.pointer;
  if (field.item == null) return { up: inOrder(-1), down: inOrder(1) }[direction];
  const list = parentOf(field.item);
  const row = indexOf(field.item) + (["up", "left"].includes(direction) ? -1 : 1);
  if (direction === "left" || direction === "right") {
    const beside = inOrder(direction === "left" ? -1 : 1);
    const leavesTheRows = (beside == null || !isInside(beside, list)) && row >= 0 && row < record.lists[list].length;
    const cells = record.fields.filter(({ item }) => item === field.item);
    return leavesTheRows ? inRow(cells.at(direction === "left" ? -1 : 0), row) : beside;
  }
  if (row < 0) return list;
  if (row < record.lists[list].length) return inRow(field, row);
  return record.fields.slice(position).find(({ pointer }) => !isInside(pointer, list))?.pointer;
}

// The field itself, or else the first inside it, or else the nearest around it.
export function nearest(record, wanted) {
  for (let above = wanted; ; above = parentOf(above)) {
    const found = record.fields.find(({ pointer }) => pointer === above) ?? record.fields.find(({ pointer }) => isInside(pointer, above));
    if (found || !above) return found?.pointer;
  }
}
