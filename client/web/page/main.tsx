import { render } from "preact";
import { takeTokenFromAddress } from "./access.ts";
import { App } from "./app.tsx";

takeTokenFromAddress();
addEventListener("hashchange", takeTokenFromAddress);
render(<App />, document.body);
