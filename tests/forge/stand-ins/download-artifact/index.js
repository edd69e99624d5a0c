const fs = require("fs");
const { INPUT_NAME, INPUT_PATTERN, INPUT_PATH, STAND_IN_ARTIFACTS } = process.env;

const matches = (name) => name.startsWith(INPUT_PATTERN.replace(/\*$/, ""));
const names = INPUT_NAME ? [INPUT_NAME] : fs.readdirSync(STAND_IN_ARTIFACTS).filter(matches);
for (const name of names) {
  // Like the real one, it gives a lone artifact no folder of its own.
  const folder = names.length > 1 ? `${INPUT_PATH}/${name}` : INPUT_PATH;
  fs.cpSync(`${STAND_IN_ARTIFACTS}/${name}`, folder, { recursive: true });
}
