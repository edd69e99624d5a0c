const fs = require("fs");
const { INPUT_KEY, INPUT_PATH, STAND_IN_ARTIFACTS } = process.env;

if (!INPUT_KEY.startsWith("perfgate-store.")) throw new Error("the binary was saved after a hit");
fs.cpSync(INPUT_PATH, `${STAND_IN_ARTIFACTS}-caches/${INPUT_KEY}`, { recursive: true });
