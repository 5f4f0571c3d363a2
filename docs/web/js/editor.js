// CodeMirror, set up for Python, and the pair of buttons that run its code and stop it.

import { indentWithTab, isolateHistory } from "@codemirror/commands";
import { python } from "@codemirror/lang-python";
import { foldEffect, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { EditorState, Prec } from "@codemirror/state";
import { EditorView, keymap } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";
import { basicSetup } from "codemirror";

import { $ } from "./dom.js";
import { failure } from "./outputs.js";
import { stop } from "./python.js";

export class Editor {
  /** `panel` holds the elements .editor, .run and .stop. `onEdit` hears of the reader's edits. */
  constructor(panel, onEdit) {
    const run = () => {
      $(".run", panel).click();
      return true;
    };
    this.extensions = [
      basicSetup,
      python(),
      indentUnit.of("    "),
      syntaxHighlighting(classHighlighter), // style.css has the colours, for both themes
      Prec.high(keymap.of([{ key: "Mod-Enter", run }, indentWithTab])),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": "Python code" }),
      EditorView.updateListener.of((update) => update.docChanged && onEdit(this.text)),
    ];
    this.view = new EditorView({ parent: $(".editor", panel) });
  }

  get text() {
    return this.view.state.doc.toString();
  }

  /** Show another file. This is no edit, and Undo does not lead back to the last file. */
  open(text) {
    this.view.setState(EditorState.create({ doc: text, extensions: this.extensions }));
  }

  /** Replace the text as the reader might, so that Undo brings it back. */
  replace(insert) {
    const changes = { from: 0, to: this.view.state.doc.length, insert };
    this.view.dispatch({ changes, annotations: isolateHistory.of("full") });
  }

  /** Fold the docstring at the top down to its first line. */
  foldDocstring() {
    const found = /^r?"""([^\n]*)\n.*?"""/ds.exec(this.text);
    if (!found) return;
    this.view.dispatch({
      effects: foldEffect.of({ from: found.indices[1][1], to: found[0].length - 3 }),
    });
  }

  /** Mark a line and scroll to it. Without a number, clear the mark. */
  mark(number, message) {
    const { state } = this.view;
    if (!(number >= 1 && number <= state.doc.lines)) {
      return this.view.dispatch(setDiagnostics(state, []));
    }
    const { from, to } = state.doc.line(number);
    this.view.dispatch(setDiagnostics(state, [{ from, to, message, severity: "error" }]), {
      effects: EditorView.scrollIntoView(from),
    });
  }
}

/** Run an action with the panel's Stop button on. If it is interrupted, .output says so. */
export async function whileStoppable(panel, action) {
  if (panel.ariaBusy === "true") return;
  const showBusy = (isBusy) => {
    panel.ariaBusy = $(".run", panel).ariaDisabled = isBusy;
    $(".stop", panel).ariaDisabled = !isBusy;
    $(".stop", panel).onclick = isBusy ? stop : null;
  };
  showBusy(true);
  try {
    await action();
  } catch (error) {
    $(".output", panel).append(failure(error));
  }
  showBusy(false);
}
