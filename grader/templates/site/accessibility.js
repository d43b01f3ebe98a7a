// Two things that the theme leaves out, for keyboards and screen readers.
addEventListener("DOMContentLoaded", () => {
  const canScroll = "article pre, .table-wrapper, .output, math[display=block]";
  for (const element of document.querySelectorAll(canScroll)) element.setAttribute("tabindex", "0");
  for (const caption of document.querySelectorAll(".caption[role=heading]")) {
    caption.setAttribute("aria-level", "2");
  }
});
