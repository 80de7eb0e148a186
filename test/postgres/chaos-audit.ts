/** The kinds of entry that only a conversation's holder writes. Any process may write a wake. */
const HOLDERS_KINDS = ['turn', 'post', 'draft', 'timer', 'watermarks'];

/**
 * Has the database note, in each commit, which process changed a conversation and which held it then. It knows a
 * process by its connection, and reads no fence.
 */
export const AUDIT = `
CREATE TABLE public.leases (lease text, process text);
CREATE TABLE public.audit (scope text, writer text, holder text);

CREATE FUNCTION public.note_lease() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO public.leases VALUES (NEW.name, current_setting('application_name'));
  RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER INSERT ON earshot.processes FOR EACH ROW EXECUTE FUNCTION public.note_lease();

CREATE FUNCTION public.note_change() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO public.audit SELECT name, current_setting('application_name'), holder
  FROM earshot.scopes WHERE data = NEW.data;
  RETURN NULL;
END $$;
CREATE TRIGGER audit AFTER INSERT ON earshot.timeline FOR EACH ROW EXECUTE FUNCTION public.note_change();
CREATE TRIGGER audit AFTER INSERT OR UPDATE ON earshot.entries FOR EACH ROW
  WHEN (substring(NEW.shelf FROM 9) IN (${HOLDERS_KINDS.map((kind) => `earshot.digest('"${kind}"')`)}))
  EXECUTE FUNCTION public.note_change();`;

/** Each audited change, as `{ scope, writer, holder }`. */
export async function audited(pool) {
  const { rows } = await pool.query(
    `SELECT scope::json, writer, process AS holder FROM public.audit LEFT JOIN public.leases ON lease = holder`,
  );
  return rows;
}
