// Replaces the static drawing in a notebook by the page. The iframe isolates the page from the
// notebook's shortcuts and styles. page.py substitutes the two placeholders.
(() => {
  const container =
    document.currentScript?.previousElementSibling ??
    [...document.querySelectorAll(".micrograd-explorer:not(:has(iframe))")].pop();
  if (!container) return;
  const [drawingWidth, drawingHeight] = $size;
  const scale = Math.min(1, (container.clientWidth || 900) / drawingWidth);
  const controlsHeight = 140;
  const height = Math.max(420, Math.min(1.2 * drawingHeight * scale, 640) + controlsHeight);
  const iframe = document.createElement("iframe");
  iframe.setAttribute("sandbox", "allow-scripts");
  iframe.title = "micrograd_fr";
  iframe.srcdoc = $page;
  iframe.style.cssText = "width:100%;border:0;height:" + height + "px";
  // A notebook's theme is independent of the system's. Its text is light if it is dark.
  function sendColorScheme() {
    const [red, green, blue] = getComputedStyle(container).color.match(/[\d.]+/g) ?? [];
    const isDark = Math.min(red, green, blue) > 127;
    iframe.contentWindow?.postMessage({ colorScheme: isDark ? "dark" : "light" }, "*");
  }
  iframe.onload = sendColorScheme;
  new MutationObserver(sendColorScheme).observe(document.body, { attributes: true });
  container.replaceChildren(iframe);
})();
