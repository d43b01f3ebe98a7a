// Shows one answer at a time, and turns keys and clicks into marks.
// Only HTML that the grader has sanitised goes into innerHTML; what a marker types is text.

const REUSE_KEYS = "QWERT";
const MAX_REUSED = 12;
const byId = (id) => document.getElementById(id);
const marking = JSON.parse(byId("marking").textContent);
const { questions } = marking;

function alarm(text) {
  Object.assign(byId("alarm"), { hidden: false, textContent: text });
}

const store = new Store(marking, () => {
  alarm("This browser is not keeping your marks. Press Save marks before you close the page.");
});
let question, place, answer, items, student, reusable;
let namesShown = false;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function withPictures(target, html) {
  target.innerHTML = html;
  for (const image of target.querySelectorAll("img[data-picture]")) {
    image.src = byId(`picture-${image.dataset.picture}`).textContent;
    image.onclick = () => enlarge(image);
  }
  return target;
}

function enlarge({ src, alt }) {
  Object.assign(byId("enlarged").firstElementChild, { src, alt });
  byId("enlarged").showModal();
}

function scoreOf(mark) {
  const met = items.filter((item) => mark.met.includes(item.name));
  const total = met.reduce((sum, item) => sum + item.points, mark.extra);
  return Number(Math.min(Math.max(total, 0), question.points).toFixed(4));
}

const currentMark = () => store.mark(question, answer);
const currentComment = () => currentMark()?.comment ?? store.comment(question, answer);
const waits = (asked, each) => !store.mark(asked, each) || store.clashes(asked, each);

// Showing

function showQuestion(next, at) {
  question = next;
  withPictures(byId("prompt"), question.prompt);
  withPictures(byId("model"), question.model);
  showRubric();
  showEditor();
  showAnswer(at ?? Math.max(question.answers.findIndex((each) => waits(question, each)), 0));
}

function showRubric() {
  items = store.items(question);
  byId("items").replaceChildren(...items.map((item, number) => element("label", {},
    element("input", { type: "checkbox", onchange: () => toggle(item) }),
    number < 9 ? element("kbd", {}, number + 1) : "",
    element("span", item.html ? { innerHTML: item.html } : { textContent: item.text }),
    element("b", {}, item.points > 0 ? `+${item.points}` : item.points),
  )));
  if (!items.length) byId("items").append("There is no rubric: a number key gives that many points.");
  const best = Number(items.reduce((sum, item) => sum + Math.max(item.points, 0), 0).toFixed(4));
  byId("short").hidden = !items.length || best >= question.points;
  byId("short").textContent = `The items add up to ${best}, so nobody can reach ${question.points} by them.`;
  byId("extra-label").textContent = items.length ? "Adjust by" : "Points";
  byId("filter").replaceChildren(
    new Option("Arrows: every answer", ""),
    ...items.map((item, number) => new Option(`Arrows: those with item ${number + 1}`, item.name)),
  );
}

function showEditor() {
  byId("editor").replaceChildren(...[...items, null].map(editorRow));
}

// A row is never rebuilt while it is in use: it would lose the focus, and keys would then mark.
function editorRow(item, number) {
  const points = element("input", { className: "points", inputMode: "decimal", value: item?.points ?? "" });
  const text = element("input", { type: "text", value: item?.text ?? "", placeholder: "A new item" });
  Object.assign(points, { placeholder: "Points", ariaLabel: `Points of item ${number + 1}` });
  text.ariaLabel = `Text of item ${number + 1}`;
  const row = element("div", { className: "row" }, points, text);
  let name = item?.name;
  row.onchange = () => {
    const [value, words] = [numberIn(points, 1000), text.value.trim().replace(/\s+/g, " ")];
    if (!words || value === null) return;
    if (!name) byId("editor").append(editorRow(null, number + 1));
    const old = items.find((each) => each.name === name);
    name = store.setItem(question, old, Number(value.toFixed(2)), words);
    showRubric();
    showMark();
  };
  return row;
}

// Null for an empty box, and for anything but a number up to this size. The box then shows it.
function numberIn(box, limit) {
  const text = box.value.trim().replace(",", ".").replace(/^[−–]/, "-");
  const isSound = /^[-+]?(\d+\.?\d*|\.\d+)$/.test(text) && Math.abs(text) <= limit;
  box.ariaInvalid = Boolean(text) && !isSound;
  return isSound ? Number(text) : null;
}

function showAnswer(at) {
  place = at;
  answer = question.answers[place];
  student = JSON.parse(byId(`student-${answer.place}`).textContent);
  byId("place").textContent = `Answer ${place + 1} of ${question.answers.length}`;
  withPictures(byId("answer"), student.answers[question.id]);
  byId("earlier").hidden = !answer.earlier;
  if (answer.earlier) {
    const { score, comment, text } = answer.earlier;
    byId("earlier").textContent = [
      `This answer has changed. The earlier one got ${score} of ${question.points}.`,
      comment && `Its comment: ${comment}`,
      text && `It read: ${text}`,
    ].filter(Boolean).join("\n");
  }
  const shown = answer.shown.map((number) => figure(student.figures[number]));
  byId("figures").replaceChildren(...(shown.length ? shown : ["The notebook has no saved outputs."]));
  byId("more").hidden = shown.length === student.figures.length;
  byId("done").hidden = true;
  byId("reading").scrollTop = 0;
  if (scrollY) byId("place").scrollIntoView(); // on a phone, the buttons are below the answer
  showOtherFigures();
  showName();
  showMark();
}

function figure({ caption, code, html }) {
  const source = element("details", {}, element("summary", {}, element("small", {}, caption)));
  source.append(element("pre", {}, code));
  return element("figure", {}, source, withPictures(element("div"), html));
}

function showOtherFigures() {
  const others = student.figures.filter((_, number) => !answer.shown.includes(number));
  byId("other-figures").replaceChildren(...(byId("more").open ? others.map(figure) : []));
}

function showName() {
  byId("name").textContent = namesShown ? student.name : "";
  byId("names").ariaPressed = namesShown;
}

function showMark() {
  const mark = currentMark();
  byId("score").textContent = mark ? `${scoreOf(mark)} of ${question.points} points` : "Not marked";
  byId("items").querySelectorAll("input").forEach((box, number) => {
    box.checked = Boolean(mark?.met.includes(items[number].name));
  });
  if (document.activeElement !== byId("extra")) Object.assign(byId("extra"), { value: mark?.extra || "", ariaInvalid: false });
  if (document.activeElement !== byId("comment")) byId("comment").value = currentComment();
  byId("clash").hidden = !store.clashes(question, answer);
  const theirs = `${answer.mark ? scoreOf(answer.mark) : "no mark"}. ${answer.comment}`;
  byId("theirs").textContent = `Your mark clashes with somebody else's, who gave ${theirs}`;
  showReusable();
  showProgress();
}

// In the order of first use, so that a comment keeps its key. Typing narrows a long list.
function showReusable() {
  const typed = document.activeElement === byId("comment") ? byId("comment").value.toLowerCase() : "";
  const used = question.answers.filter((each) => each !== answer).map((each) => ({
    comment: store.mark(question, each)?.comment.trim(),
    time: store.edit(question, each)?.time ?? 0,
  }));
  const comments = used.filter((each) => each.comment).sort((a, b) => a.time - b.time);
  reusable = [...new Set(comments.map((each) => each.comment))]
    .filter((comment) => comment.toLowerCase().includes(typed)).slice(0, MAX_REUSED);
  byId("reuse").replaceChildren(...reusable.map((comment, number) => element("button",
    { onclick: () => reuse(comment) },
    REUSE_KEYS[number] ? element("kbd", {}, REUSE_KEYS[number]) : "", " ", comment,
  )));
}

function showProgress() {
  questions.forEach((asked, number) => {
    const marked = asked.answers.filter((each) => !waits(asked, each)).length;
    const option = byId("question").options[number];
    option.text = `${asked.title}: ${marked} of ${asked.answers.length} marked`;
    option.selected = asked === question;
  });
  byId("saved").textContent = store.unsaved ? "Some marks are not in a saved file yet" : "";
}

// Marking

function change(changes) {
  const mark = { met: [], extra: 0, comment: currentComment(), ...currentMark(), ...changes };
  store.setMark(question, answer, mark);
  showMark();
}

function toggle(item) {
  const mark = currentMark();
  const met = new Set(mark?.met);
  if (!met.delete(item.name)) met.add(item.name);
  // Points that were typed in formgrader stood for the whole answer.
  const typedElsewhere = mark && !mark.met.length && !store.edit(question, answer);
  const extra = typedElsewhere ? 0 : (mark?.extra ?? 0);
  if (met.size || extra) change({ met: [...met].sort(), extra });
  else unmark(); // no points is a decision, which has a key of its own
}

function adjust(box) {
  const extra = numberIn(box, question.points);
  if (extra !== null || currentMark()?.met.length) change({ extra: extra ?? 0 });
  else unmark();
}

function pressNumber(number) {
  if (!number || !items.length) change({ met: [], extra: Math.min(number, question.points) });
  else if (number <= items.length) toggle(items[number - 1]);
}

function setComment(comment) {
  if (currentMark()) change({ comment });
  else unmark(comment);
}

function reuse(comment) {
  const now = currentComment().trim();
  if (now === comment) setComment("");
  else if (comment.toLowerCase().includes(now.toLowerCase())) setComment(comment);
  else if (!now.includes(comment)) setComment(`${now}\n${comment}`);
}

function settle(mark, comment) {
  store.setMark(question, answer, mark, comment, true);
  showMark();
}

function unmark(comment = currentComment()) {
  store.setMark(question, answer, null, comment);
  showMark();
}

function save() {
  const file = new Blob([JSON.stringify(store.file(), null, 1)], { type: "application/json" });
  const download = `${[marking.lab, "marks", marking.marker].filter(Boolean).join("-")}.json`;
  element("a", { href: URL.createObjectURL(file), download }).click();
  showProgress();
}

// Moving

function step(by) {
  const name = byId("filter").value;
  for (let at = place + by; question.answers[at]; at += by) {
    if (!name || store.mark(question, question.answers[at])?.met.includes(name)) return showAnswer(at);
  }
}

// Onwards through this question, then the later ones, and round to those that were skipped.
function nextUnmarked() {
  const first = questions.indexOf(question);
  for (let turn = 0; turn <= questions.length; turn++) {
    const asked = questions[(first + turn) % questions.length];
    const at = asked.answers.findIndex((each, at) => (turn || at > place) && waits(asked, each));
    if (at >= 0) return asked === question ? showAnswer(at) : showQuestion(asked, at);
  }
  byId("done").hidden = false;
}

function toggleNames() {
  namesShown = !namesShown;
  showName();
}

const KEYS = {
  ENTER: nextUnmarked,
  ARROWLEFT: () => step(-1),
  ARROWRIGHT: () => step(1),
  A: () => byId("extra").select(),
  C: () => byId("comment").focus(),
  N: toggleNames,
  S: save,
  U: unmark,
};

function onKey(event) {
  const { target } = event;
  const key = event.key.toUpperCase();
  const typing = target.matches("textarea, input:not([type=checkbox])");
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  let action;
  if (byId("enlarged").open) return;
  if (typing) {
    const movesOn = key === "ENTER" && (modified || target.id === "extra") && target.ariaInvalid !== "true";
    if (key === "ESCAPE" || movesOn) action = () => { target.blur(); if (movesOn) nextUnmarked(); };
  } else if (!modified && !target.closest("#editing")) {
    // By its place, since a French keyboard's number row gives no digits without Shift.
    const digit = /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
    const reused = reusable[REUSE_KEYS.split("").indexOf(key)];
    const isTheControls = key === "ENTER" ? "button, summary, a, select" : "select, .shown";
    if (digit) action = () => pressNumber(Number(digit));
    else if (reused) action = () => reuse(reused);
    else if (key.length === 1 || !target.matches(isTheControls)) action = KEYS[key];
  }
  if (action) event.preventDefault();
  if (action && (!event.repeat || key.startsWith("ARROW"))) action();
}

function start() {
  const clicks = {
    save,
    next: nextUnmarked,
    previous: () => step(-1),
    following: () => step(1),
    zero: () => pressNumber(0),
    clear: () => unmark(),
    enlarged: () => byId("enlarged").close(),
    names: toggleNames,
    keep: () => settle(currentMark(), currentComment()),
    yield: () => settle(answer.mark, answer.comment),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).onclick = action;
  // After a click of the mouse, Enter should move on, and not press that button again.
  addEventListener("click", (event) => event.detail && event.target.closest("button, summary")?.blur());
  addEventListener("keydown", onKey);
  addEventListener("storage", () => { store.load(); showRubric(); showMark(); });
  addEventListener("beforeunload", (event) => {
    if (store.unsaved && !byId("alarm").hidden) event.preventDefault();
  });
  byId("question").append(...questions.map(() => new Option()));
  byId("question").onchange = ({ target }) => { showQuestion(questions[target.selectedIndex]); target.blur(); };
  byId("filter").onchange = ({ target }) => target.blur();
  byId("comment").oninput = ({ target }) => setComment(target.value);
  byId("extra").oninput = ({ target }) => adjust(target);
  byId("more").ontoggle = showOtherFigures;
  showQuestion(questions.find((asked) => asked.answers.some((each) => waits(asked, each))) ?? questions[0]);
}

if (questions.length) {
  start();
} else {
  for (const hidden of [document.querySelector("main"), byId("question")]) hidden.hidden = true;
  byId("save").onclick = save;
  alarm("There is nothing to mark: every answer in this share is blank.");
}
