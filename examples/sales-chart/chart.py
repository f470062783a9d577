# Fetches 10,000 orders from an MCP server, sums them with pandas, and draws sales.png. The image needs pandas and matplotlib.
#
#   cd examples/sales-chart
#   PERDURE_SANDBOX_IMAGE=my-python perdure run-script chart.py --config config.yaml
#
# Without the image it runs in this machine's Python, after you approve it. Kill the worker meanwhile: the same process goes on.
import pandas as pd
from tools import mcp, view_image

rows, page = [], 1
while page:
    result = mcp.sales.list_orders(page=page)
    rows += result["orders"]
    print(f"page {page}: {len(rows)} rows")
    page = result["next_page"]

totals = pd.DataFrame(rows).groupby("region")["cents"].sum()
(totals / 100).plot.bar(title="Sales by region", ylabel="dollars", rot=0).figure.savefig("sales.png", bbox_inches="tight")
view_image(path="sales.png")

{"rows": len(rows), "cents": totals}
