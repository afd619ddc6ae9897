// Worksheets or answer keys. generate.py supplies the data, including all of the text.
#let (lang, labels, is_key, sheets) = json(bytes(sys.inputs.data))

#set document(title: labels.title, date: none)
#set text(size: 10pt, lang: lang, number-type: "lining")
#set par(spacing: 7pt)
#set block(spacing: 7pt)
#show raw: set text(size: 8.5pt)
#show heading: set text(size: 11pt)
#show heading: set block(above: 8pt, below: 5pt)

// As many columns as fit, filled row by row.
#let question-grid(questions) = layout(size => {
  let (answer-width, gap) = (58pt, 14pt)
  let prompts = questions.map(question => question.prompt + "\u{a0}=")
  let prompt-width = calc.max(..prompts.map(prompt => measure(prompt).width))
  let column-count = calc.max(1, calc.floor((size.width + gap) / (prompt-width + answer-width + gap + 4pt)))
  let cells = prompts.zip(questions).map(((prompt, question)) => grid(
    columns: (1fr, answer-width),
    column-gutter: 4pt,
    align: (right + horizon, center + horizon),
    prompt,
    rect(width: 100%, height: 18pt, stroke: 0.5pt, inset: 0pt, if is_key { strong(question.answer) }),
  ))
  grid(columns: (1fr,) * column-count, column-gutter: gap, row-gutter: 3pt, ..cells)
})

#for sheet in sheets {
  let graph = sheet.graph
  set page(
    paper: "a4",
    flipped: graph != none and graph.is_landscape,
    margin: (x: 30pt, top: 46pt, bottom: 26pt),
    header-ascent: 8pt,
    // Every page has the header, so that loose pages can be matched with their variant.
    header: grid(
      columns: (1fr, auto, auto),
      column-gutter: 16pt,
      align: bottom,
      text(size: 14pt, strong(labels.title)),
      if not is_key [#labels.name #box(width: 150pt, line(length: 100%, stroke: 0.5pt))],
      strong(sheet.label),
    ),
  )
  pagebreak(weak: true)
  par[#strong(labels.givens) #sheet.givens.map(box).join(",\u{2002} ")]
  for paragraph in labels.instructions { par(paragraph) }
  if graph != none {
    align(center, image(bytes(graph.svg), format: "svg", width: graph.width * 1pt))
  }
  heading[#labels.forward #text(weight: "regular", size: 10pt)[(#labels.precision)]]
  question-grid(sheet.forward)
  heading(labels.backward)
  question-grid(sheet.backward)
  if is_key {
    par(labels.rounding)
    heading(labels.solution)
    raw(sheet.solution, block: true)
  }
}
