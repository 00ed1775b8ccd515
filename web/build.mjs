// Bundles the page into a C++ file: node build.mjs FOLDER, where FOLDER has the node_modules.
import { Buffer } from "node:buffer";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { argv } from "node:process";
import { fileURLToPath } from "node:url";

const folder = resolve(argv[2]);
const source = join(dirname(fileURLToPath(import.meta.url)), "src");
const esbuild = createRequire(join(folder, "package.json"))("esbuild");

const { outputFiles, metafile } = esbuild.buildSync({
  entryPoints: [join(source, "main.ts"), join(source, "style.css")],
  absWorkingDir: folder,
  nodePaths: [join(folder, "node_modules")],
  outdir: "out",
  bundle: true,
  minify: true,
  target: ["es2022", "chrome111", "firefox113", "safari16.4"],
  legalComments: "none",
  metafile: true,
  write: false,
});

// Every page is a copy of these packages, so it carries their notices.
function notices() {
  const packages = Object.values(metafile.outputs)
    .flatMap((output) => Object.entries(output.inputs))
    .filter(([, input]) => input.bytesInOutput > 0)
    .map(([path]) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0])
    .filter(Boolean);
  const users = new Map();
  for (const path of new Set(packages)) {
    const place = resolve(folder, path);
    const file = readdirSync(place).find((name) => /^licen[cs]e/i.test(name));
    const text = readFileSync(join(place, file), "utf8").trim();
    users.set(text, [...(users.get(text) ?? []), path.split("node_modules/").at(-1)]);
  }
  const all = [...users].map(([text, names]) => `${names.sort().join(", ")}\n\n${text}`);
  return `/*\n${all.sort().join("\n\n").replaceAll("*/", "* /")}\n*/\n`;
}

function embedded(name, ending, more = "") {
  const text = outputFiles.find((file) => file.path.endsWith(ending)).text + more;
  if (/<\/(script|style)|<!--/i.test(text)) throw new Error(`${name} would end its own element`);
  const bytes = Int8Array.from(Buffer.from(text));
  return `std::string_view ${name}() {
  static const signed char bytes[] = {${bytes.join(",").replace(/(.{100,}?,)/g, "$1\n")}};
  return {reinterpret_cast<const char*>(bytes), sizeof bytes};
}
`;
}

writeFileSync(
  join(folder, "page_assets.cpp"),
  `#include <string_view>
namespace tokenpace::results {
${embedded("page_script", ".js", notices())}${embedded("page_style", ".css")}}
`,
);
