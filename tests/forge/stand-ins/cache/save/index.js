const fs = require("fs");
const { INPUT_KEY, INPUT_PATH, STAND_IN_ARTIFACTS } = process.env;

console.log(`saved ${INPUT_KEY}`);
fs.cpSync(INPUT_PATH, `${STAND_IN_ARTIFACTS}-caches/${INPUT_KEY}`, { recursive: true });
