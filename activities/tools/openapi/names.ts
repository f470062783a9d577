import { groupBy } from "../../../core/group-by.ts";
import { hashOf } from "../../../core/host/store/records.ts";

export interface Route {
  /** In upper case. */
  method: string;
  path: string;
  id?: string;
}

/** `GET /pets/{petId}/toys` gives `get_pets_by_petId_toys`. */
function spelledOut({ method, path }: Route): string {
  const words = path.replace(/\{([^{}]*)\}/g, " by $1 ").match(/[\p{L}\p{N}]+/gu) ?? [];
  return [method.toLowerCase(), ...words].join("_");
}

/**
 * Each route's id, or else its method and path. Routes that would share a name each get a mark made from their own
 * method and path, so no name depends on the document's order.
 */
export function nameRoutes<Each extends Route>(routes: Each[]): (Each & { name: string })[] {
  const rivals = groupBy(routes, (route) => route.id ?? spelledOut(route));
  return [...rivals].flatMap(([name, group]) => {
    const owners = group.length === 1 ? group : group.filter(({ id }) => id !== undefined);
    return group.map((route) => {
      const keepsName = owners.length === 1 && owners[0] === route;
      return { ...route, name: keepsName ? name : `${name}_${hashOf(`${route.method} ${route.path}`).slice(0, 6)}` };
    });
  });
}
