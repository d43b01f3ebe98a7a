// Formgrader knows three statuses. A row that has one of ours shows that, and only a final mark.
for (const name of Object.keys(window).filter((key) => /^(Student|Submi)\w*UI$/.test(key))) {
  const view = window[name].prototype;
  const { render } = view;
  view.render = function () {
    render.call(this);
    const { status, note, is_final: isFinal } = this.model.attributes;
    if (!status) return;
    const label = $("<span>").addClass(`label label-${isFinal ? "success" : "warning"}`).text(status);
    this.$status?.empty().append(label);
    if (!isFinal) this.$score.empty().append(this.$status ? "" : label);
    this.$score.attr("title", note);
  };
}
