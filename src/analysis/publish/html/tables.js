for (const table of document.querySelectorAll("table[data-top]")) {
  const body = table.tBodies[0], top = Number(table.dataset.top), total = body.rows.length;
  const toggle = document.createElement("button");
  let folded = total > top + 2;
  const fold = () => {
    [...body.rows].forEach((row, index) => (row.hidden = folded && index >= top));
    toggle.textContent = folded ? `Show all ${total} rows` : `Show ${top} rows`;
  };
  table.parentElement.style.maxHeight = "none";
  if (folded) table.closest(".output").querySelector(".tools").prepend(toggle);
  toggle.onclick = () => { folded = !folded; fold(); };
  fold();

  for (const head of table.tHead.rows[0].cells) {
    const button = document.createElement("button"), numeric = head.classList.contains("n");
    button.append(...head.childNodes);
    head.append(button);
    head.onclick = () => {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      const cell = (row) => row.cells[head.cellIndex];
      const number = (row) => Number(cell(row).dataset.v.replace("inf", "Infinity"));
      const order = (a, b) => numeric
        ? !cell(a).dataset.v - !cell(b).dataset.v || sign * (number(a) - number(b))  // unknown values go last
        : sign * cell(a).textContent.localeCompare(cell(b).textContent, "en", { numeric: true });
      body.append(...[...body.rows].sort(order));
      for (const other of head.parentElement.cells) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      fold();
    };
  }
}
