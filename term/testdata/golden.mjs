// Writes NAME.golden.gz for every NAME-COLSxROWS.raw here: the screens that @xterm/headless shows at
// many points of the recording. docs/terminal.md says how to run it; termtest reads the result.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';

const CUTS = 60;

// The packages are installed in the working directory, outside the checkout.
const require = createRequire(join(process.cwd(), 'index.js'));
const { Terminal } = require('@xterm/headless');
const { default: stringWidth } = await import(pathToFileURL(require.resolve('string-width')));

// Emulators differ on emoji. These widths come from string-width, which Ink lays text out with.
const segmenter = new Intl.Segmenter();
const clusters = [''];
const clusterIDs = new Map();
const widths = {
  version: 'string-width',
  wcwidth: (code) => stringWidth(String.fromCodePoint(code)),
  charProperties(code, preceding) {
    const char = String.fromCodePoint(code);
    const longer = clusters[preceding >> 3] + char;
    const joined = preceding !== 0 && [...segmenter.segment(longer)].length === 1;
    const cluster = joined ? longer : char;
    if (!clusterIDs.has(cluster)) clusterIDs.set(cluster, clusters.push(cluster) - 1);
    const width = Math.min(Math.max(stringWidth(cluster), joined ? (preceding >> 1) & 3 : 0), 2);
    return (clusterIDs.get(cluster) << 3) | (width << 1) | Number(joined);
  },
};

export function open(cols, rows) {
  const term = new Terminal({ cols, rows, allowProposedApi: true, logLevel: 'off', scrollback: 10000 });
  term.unicode.register(widths);
  term.unicode.activeVersion = widths.version;
  return term;
}

// Takes xterm.js's packed colour: a mode in bits 24 and 25, then an index or 24 bits of RGB.
function color(name, packed) {
  const mode = (packed >> 24) & 3;
  if (mode === 0) return false;
  return mode === 3 ? `${name}=#${(packed & 0xffffff).toString(16).padStart(6, '0')}` : `${name}=${packed & 0xff}`;
}

// The public API draws links as underlines and hides their targets, so this reads the fields.
function style(term, cell) {
  const extended = cell.hasExtendedAttrs() ? cell.extended : { _ext: 0, urlId: 0 };
  const underline = cell.fg & 0x10000000 && ((extended._ext >> 26) & 7 || 1);
  return [
    color('fg', cell.fg), color('bg', cell.bg),
    cell.isBold() && 'bold', cell.isDim() && 'dim', cell.isItalic() && 'italic', cell.isBlink() && 'blink',
    cell.isInverse() && 'reverse', cell.isInvisible() && 'hidden', cell.isStrikethrough() && 'strike',
    cell.isOverline() && 'overline',
    underline && `underline=${underline}`, underline && color('ul', extended._ext),
    extended.urlId && `link=${term._core._oscLinkService.getLinkData(extended.urlId).uri}`,
  ].filter(Boolean).join(' ');
}

// Returns the screen in the notation of termtest.Screen.
export function capture(term) {
  const buffer = term.buffer.active;
  const rows = [];
  for (let y = 0; y < term.rows; y++) {
    const line = buffer.getLine(buffer.baseY + y);
    let row = '', kept = 0, current = '';
    for (let x = 0; x < term.cols; x++) {
      const cell = line.getCell(x);
      if (cell.getWidth() === 0 && x > 0 && line.getCell(x - 1).getWidth() === 2) continue;
      const next = style(term, cell), text = cell.getChars() || ' ';
      if (next !== current) row += `«${(current = next)}»`;
      row += cell.getWidth() === 2 ? `⟦${text}⟧` : [...text].length > 1 ? `⟨${text}⟩` : text;
      if (text !== ' ' || next !== '') kept = row.length;
    }
    rows.push(row.slice(0, kept));
  }
  const cursor = { X: Math.min(buffer.cursorX, term.cols - 1), Y: buffer.cursorY, Visible: !term._core.coreService.isCursorHidden };
  return { Rows: rows, Cursor: cursor };
}

// Cuts fall before an escape sequence, spread evenly over all of them, and at the end.
function cuts(data) {
  const starts = [...data.keys()].filter((i) => i > 0 && data[i] === 0x1b && data[i + 1] !== 0x5c);
  const step = Math.ceil(starts.length / CUTS);
  return [...starts.filter((_, i) => i % step === step - 1), data.length];
}

async function generate(dir, file) {
  const [, name, cols, rows] = file.match(/^(.*-(\d+)x(\d+))\.raw$/);
  const data = readFileSync(join(dir, file));
  const term = open(Number(cols), Number(rows));
  const steps = [];
  for (const end of cuts(data)) {
    await new Promise((done) => term.write(data.subarray(steps.at(-1)?.End ?? 0, end), done));
    steps.push({ End: end, Want: capture(term) });
  }
  writeFileSync(join(dir, `${name}.golden.gz`), gzipSync(JSON.stringify({ Cols: term.cols, Rows: term.rows, Steps: steps }), { level: 9 }));
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const dir = fileURLToPath(new URL('.', import.meta.url));
  for (const file of readdirSync(dir).filter((f) => f.endsWith('.raw'))) await generate(dir, file);
}
