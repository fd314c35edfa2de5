// What outlasts a reload. It holds cells of the user's table, so it goes when the tab closes.

export const recall = (name) => JSON.parse(sessionStorage.getItem(`leastwise:${name}`));

export function remember(name, value) {
  try {
    sessionStorage.setItem(`leastwise:${name}`, JSON.stringify(value));
  } catch {
    // The storage is full. The page still works, until a reload.
  }
}
