// One page for each step. A page has the size of the drawing, plus a title.
#let frames = json(bytes(sys.inputs.data))

#set document(date: none)
#set page(width: auto, height: auto, margin: 12pt)
#set text(size: 16pt)

#for frame in frames {
  pagebreak(weak: true)
  // `place` keeps the title from changing the size of the page.
  block(height: 22pt, below: 0pt, place(box(width: frame.width * 1pt, height: 22pt, strong(frame.title))))
  image(bytes(frame.svg), format: "svg", width: frame.width * 1pt)
}
