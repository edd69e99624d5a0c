const fs = require("fs");
const { INPUT_NAME, INPUT_PATH, STAND_IN_ARTIFACTS } = process.env;

if (process.env.STAND_IN_REFUSES) throw new Error("this server takes no artifacts");
console.log(`kept for ${process.env["INPUT_RETENTION-DAYS"]} days`);
const artifact = `${STAND_IN_ARTIFACTS}/${INPUT_NAME}`;
fs.rmSync(artifact, { recursive: true, force: true });
fs.cpSync(INPUT_PATH, artifact, { recursive: true });
