// Typeset the manual's mathematics, which Sphinx leaves between \( and \), or \[ and \].

import renderMath from "katex/contrib/auto-render";
import "katex/dist/katex.css";

for (const formula of document.querySelectorAll(".math")) renderMath(formula);
