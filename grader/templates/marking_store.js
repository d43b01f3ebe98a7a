// What the marker has done, kept in the browser from the moment that they do it.
// A mark is {met, extra, comment}, or null. An edit is one that the gradebook does not have yet.

const same = (a, b) =>
  a && b ? `${a.met}` === `${b.met}` && a.extra === b.extra && a.comment === b.comment : a === b;
const randomName = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36);

class Store {
  constructor(marking, onFailure) {
    this.marking = marking;
    this.onFailure = onFailure;
    this.prefix = JSON.stringify(["lmgrader", marking.assignment, marking.marker]);
    this.load();
    this.browser = this.kept.get("browser") ?? randomName();
    this.keep("browser", this.browser);
  }

  // One key for each edit, so that two tabs cannot overwrite each other's work.
  load() {
    this.kept ??= new Map();
    try {
      for (const key of Object.keys(localStorage).filter((key) => key.startsWith(this.prefix))) {
        this.kept.set(key.slice(this.prefix.length), JSON.parse(localStorage.getItem(key)));
      }
    } catch {
      this.onFailure();
    }
  }

  keep(key, value) {
    this.kept.set(key, value);
    try {
      localStorage.setItem(this.prefix + key, JSON.stringify(value));
    } catch {
      this.onFailure();
    }
  }

  // The clock can be set back, and a later edit must still be the later one.
  tick() {
    const time = Math.max(Date.now(), (this.kept.get("changed") ?? 0) + 1);
    this.keep("changed", time);
    return time;
  }

  get unsaved() {
    return (this.kept.get("changed") ?? 0) > (this.kept.get("saved") ?? 0);
  }

  markKey(question, answer) {
    return `mark ${question.id} ${answer.student} ${answer.digest}`;
  }

  edit(question, answer) {
    const edit = this.kept.get(this.markKey(question, answer));
    return edit && edit.time > (answer.merged[this.browser] ?? -1) ? edit : null;
  }

  mark(question, answer) {
    const edit = this.edit(question, answer);
    return edit ? edit.mark : answer.mark;
  }

  // Somebody else marked this answer between the marker's edit and the making of this page.
  clashes(question, answer) {
    const edit = this.edit(question, answer);
    if (!edit || answer.browser === this.browser) return false;
    const asFound = same(edit.was, answer.mark) && edit.comment_was === answer.comment;
    return !asFound && !(edit.mark && same(edit.mark, answer.mark));
  }

  setMark(question, answer, mark, comment = "", settled = false) {
    const edit = this.edit(question, answer);
    this.keep(this.markKey(question, answer), {
      student: answer.student,
      question: question.id,
      answer: answer.digest,
      mark,
      comment,
      was: edit && !settled ? edit.was : answer.mark,
      comment_was: edit && !settled ? edit.comment_was : answer.comment,
      time: this.tick(),
    });
  }

  // That of an answer which has no points.
  comment(question, answer) {
    return this.edit(question, answer)?.comment ?? answer.comment;
  }

  itemEdits(question) {
    return [...this.kept]
      .filter(([key]) => key.startsWith(`item ${question.id} `))
      .map(([, edit]) => edit)
      .filter((edit) => edit.time > (question.merged[`${this.browser} ${edit.name}`] ?? -1))
      .sort((a, b) => a.made - b.made);
  }

  items(question) {
    const items = new Map(question.items.map((item) => [item.name, item]));
    for (const edit of this.itemEdits(question)) {
      const given = items.get(edit.name);
      items.set(edit.name, { ...edit, html: given?.text === edit.text ? given.html : null });
    }
    return [...items.values()];
  }

  setItem(question, old, points, text) {
    const name = old?.name ?? `item-${randomName()}`;
    const seen = old ? [...(old.seen ?? []), { points: old.points, text: old.text }] : [];
    const time = this.tick();
    const edit = { question: question.id, name, points, text, seen, time, made: old?.made ?? time };
    this.keep(`item ${question.id} ${name}`, edit);
    return name;
  }

  // With the edits from this marker's other pages. Merging skips those that it has had before.
  file() {
    this.load();
    const { format_version, lab, assignment, marker, questions } = this.marking;
    const digests = new Map(
      questions.flatMap(({ id, answers }) => answers.map((a) => [`${id} ${a.student}`, a.digest])),
    );
    const kept = (kind) => [...this.kept].filter(([key]) => key.startsWith(kind)).map(([, edit]) => edit);
    const rubric = kept("item ");
    const marks = kept("mark ").filter(
      (edit) => edit.answer === (digests.get(`${edit.question} ${edit.student}`) ?? edit.answer),
    );
    this.keep("saved", this.kept.get("changed") ?? 0);
    return { format_version, lab, assignment, marker, browser: this.browser, rubric, marks };
  }
}

