const rows = (make) => Array.from({ length: 200 }, (_, n) => make(n));
const CITIES = ["Lisbon", "Oslo", "Quito", "Hanoi", "Perth"];

/** Made-up rows for the join. */
export const RECORDS = {
  orders: rows((n) => ({
    id: 1000 + n,
    customer_id: (n * 7) % 200,
    product_id: (n * 13) % 200,
    quantity: 1 + (n % 5),
    placed_at: `2026-0${1 + (n % 9)}-1${n % 10}`,
    status: "shipped",
  })),
  customers: rows((n) => ({
    id: n,
    name: `Customer ${n}`,
    email: `customer${n}@example.com`,
    city: CITIES[n % 5],
    joined: `2025-0${1 + (n % 9)}-01`,
  })),
  products: rows((n) => ({
    id: n,
    name: `Product ${n}`,
    category: `Category ${n % 12}`,
    price: 5 + (n % 40),
    stock: n * 3,
  })),
};
