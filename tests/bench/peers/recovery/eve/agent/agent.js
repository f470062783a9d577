import { defineAgent } from "eve";
import { mockModel } from "eve/evals";

export default defineAgent({
  defaultTools: false,
  // The replies are chosen in ../../eve.js, from the request alone.
  model: mockModel(async (request) => {
    const response = await fetch(process.env.MODEL_URL, { method: "POST", body: JSON.stringify(request) });
    return response.json();
  }),
});
