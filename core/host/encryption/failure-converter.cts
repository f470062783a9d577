// Temporal's SDK loads this file with `require`. It moves a failure's message and stack into a payload, which the codec seals.
const { DefaultFailureConverter } = require("@temporalio/common") as typeof import("@temporalio/common");

module.exports = { failureConverter: new DefaultFailureConverter({ encodeCommonAttributes: true }) };
