/**
 * Every query is written for one index. A plan is kept for the life of a connection, and one that was made while the
 * tables were small would otherwise read them whole. For the same reason `x + 0 IS NULL` hides a test from an index.
 */
const PLANS = {
  plan_cache_mode: 'force_generic_plan',
  enable_seqscan: 'off',
  enable_bitmapscan: 'off',
  enable_hashjoin: 'off',
  enable_mergejoin: 'off',
  jit: 'off',
  extra_float_digits: '1',
};

/**
 * A function that the store calls. It and its helpers see the store's schema, whatever the host's search path.
 * Results are text, which no type parser changes. One that writes returns little, since the server would hold its
 * locks while a frozen process failed to read more.
 */
export function routine(head: string, body: string, plans: Partial<typeof PLANS> = {}): string {
  const settings = Object.entries({ ...PLANS, ...plans }).map(([name, value]) => `SET ${name} = ${value}`);
  return `CREATE FUNCTION ${head} LANGUAGE plpgsql SET search_path FROM CURRENT SET lock_timeout = '10s'
    ${settings.join(' ')} AS $$ ${body} $$;`;
}

/** A function that only routines call. */
export function helper(head: string, body: string): string {
  return `CREATE FUNCTION ${head} LANGUAGE plpgsql AS $$ ${body} $$;`;
}

/** The SQLSTATE of `refuse`, whose message is a JSON array of the reason and its particulars. */
export const REFUSED = 'EA001';
