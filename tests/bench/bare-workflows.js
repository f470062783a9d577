import { proxyActivities } from "@temporalio/workflow";

const { effect } = proxyActivities({ startToCloseTimeout: "10 minutes" });

export async function sequence(file, count) {
  for (let n = 0; n < count; n++) await effect(file);
}

export async function parallel(file, count) {
  await Promise.all(Array.from({ length: count }, () => effect(file)));
}
