const fs = require("fs");
const { INPUT_NAME, INPUT_PATH, STAND_IN_ARTIFACTS } = process.env;

const artifact = `${STAND_IN_ARTIFACTS}/${INPUT_NAME}`;
fs.rmSync(artifact, { recursive: true, force: true });
fs.cpSync(INPUT_PATH, artifact, { recursive: true });
