const fs = require("fs");
const { INPUT_PATH, STAND_IN_CACHED, GITHUB_OUTPUT } = process.env;

fs.mkdirSync(require("path").dirname(INPUT_PATH), { recursive: true });
fs.rmSync(INPUT_PATH, { force: true });
fs.symlinkSync(STAND_IN_CACHED, INPUT_PATH);
fs.appendFileSync(GITHUB_OUTPUT, "cache-hit=true\n");
