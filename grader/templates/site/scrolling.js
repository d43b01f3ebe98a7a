// What can scroll sideways on a narrow screen must be reachable by keyboard.
addEventListener("DOMContentLoaded", () => {
  const wide = ".highlight pre, .table-wrapper, .output, math[display=block]";
  for (const element of document.querySelectorAll(wide)) element.setAttribute("tabindex", "0");
});
