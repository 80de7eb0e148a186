import { startPostgres } from './server.js';

/** One server for all of the `postgres` project. Tests get its address from `inject('postgresUrl')`. */
export default async function setup(project) {
  const server = await startPostgres();
  project.provide('postgresUrl', server.url);
  return () => server.remove();
}
