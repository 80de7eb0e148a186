import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export const LOOPBACK = '127.0.0.1';

/** A request that is turned away, with its HTTP status. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** The port is free, so that a tunnel may map it. A name that DNS has pointed here is what must fail. */
const LOCAL_HOST = /^(127\.0\.0\.1|localhost)(:\d{1,5})?$/;

export function checkSender({ headers: { host = '', origin } }: IncomingMessage): void {
  if (!LOCAL_HOST.test(host)) throw new Refusal(403, `The Host header must name ${LOOPBACK} or localhost.`);
  if (origin !== undefined && origin !== `http://${host}`)
    throw new Refusal(403, "The Origin header must be the inspector's own.");
}

export function checkToken({ headers: { authorization = '' } }: IncomingMessage, token: string): void {
  // Digests are of one length, which the comparison needs.
  const digest = (text: string) => hash('sha256', text, 'buffer');
  if (!timingSafeEqual(digest(authorization), digest(`Bearer ${token}`)))
    throw new Refusal(
      401,
      'The token is missing or wrong. Open the address that the host gave when it last started.',
    );
}

export function checkMethod({ method }: IncomingMessage, allowed: 'GET' | 'POST'): void {
  if (method !== allowed) throw new Refusal(405, `Nothing was done: this path takes ${allowed} only.`);
}

const BODY_BYTES = 16_384;

/** Node ends a body at its declared length, so that is all there is to bound. */
export function checkBody({ headers }: IncomingMessage): void {
  if (headers['content-type']?.split(';')[0] !== 'application/json')
    throw new Refusal(415, 'Nothing was done: the Content-Type must be application/json.');
  if (headers['content-length'] === undefined)
    throw new Refusal(411, 'Nothing was done: the body needs a Content-Length.');
  if (Number(headers['content-length']) > BODY_BYTES)
    throw new Refusal(413, `Nothing was done: the body is over ${BODY_BYTES} bytes.`);
}
