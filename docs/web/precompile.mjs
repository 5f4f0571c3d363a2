// Run precompile.py in the browser's own Python: `node precompile.mjs PYODIDE.mjs ASSETS`.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [pyodide, assets] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(pyodide));
const python = await loadPyodide();
python.mountNodeFS("/assets", assets);
python.runPython(readFileSync(new URL("precompile.py", import.meta.url), "utf-8"));
