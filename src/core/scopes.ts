/** Follows the agent's name in the scope where an import is built. */
export const STAGING = '/~import ';

export function isConversation(scope: string): boolean {
  const slash = scope.indexOf('/');
  return slash >= 0 && !scope.startsWith(STAGING, slash);
}
