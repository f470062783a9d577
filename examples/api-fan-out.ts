// Fetches a list, then all of its items at once, and ranks them by one field.
// Input: { "url": a JSON list whose items have a "url", "field": a number in each item }
const { url = "https://api.github.com/orgs/temporalio/repos?per_page=5", field = "subscribers_count" } = input ?? {};

async function getJson(url: string) {
  const response = await web_fetch({ url });
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return JSON.parse(response.body);
}

const list: { url: string }[] = await getJson(url);
const items = await Promise.all(list.map((item) => getJson(item.url)));
return items.map((item) => ({ name: item.name, value: item[field] })).sort((a, b) => b.value - a.value);
