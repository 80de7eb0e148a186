import type { MessagePort } from 'node:worker_threads';
import type { QuickJSHandle, QuickJSSyncVariant } from 'quickjs-emscripten-core';
import type { Answer, Ending, Entrances, Exits, FromThread, Program, ToThread } from './protocol.js';

/** The part of the global that is used here, which Node's own types leave out. */
declare const WebAssembly: {
  Module: new (bytes: Uint8Array) => object;
  Memory: new (pages: { initial: number; maximum: number }) => { grow(pages: number): number };
};

/**
 * Runs scripts one after another, each in a new QuickJS with a memory of its own. This is the whole of a worker
 * thread, started from its source text so that it needs no file in any build. It can use nothing around it.
 */
export function thread(port: MessagePort, load: NodeJS.Require, guestSource: string): void {
  const PAGE = 65_536;
  /** What this build of QuickJS starts with, and the most that it can address. */
  const [LEAST_PAGES, MOST_PAGES] = [256, 32_768];
  /** QuickJS has 5 MB of stack, and would write past its end. */
  const MOST_STACK = 4 * 1024 * 1024;
  const FILE = 'script';
  const BUILD = '@jitl/quickjs-wasmfile-release-sync';

  const quickjs: typeof import('quickjs-emscripten-core') = load('quickjs-emscripten-core');
  const fs: typeof import('node:fs') = load('node:fs');
  const build: QuickJSSyncVariant = load(BUILD).default;
  const wasmModule = new WebAssembly.Module(fs.readFileSync(load.resolve(`${BUILD}/wasm`)));
  const tell = (message: FromThread) => port.postMessage(message);

  /** Takes the answers for the running script. */
  let resume: ((id: number, answer: Answer) => void) | undefined;

  /** No handle is freed that lives as long as the script, since its whole memory is dropped with it. */
  async function start({ code, tools, limits }: Program): Promise<void> {
    const maximum = Math.min(Math.max(Math.floor(limits.scriptMemoryBytes / PAGE), LEAST_PAGES), MOST_PAGES);
    const wasmMemory = new WebAssembly.Memory({ initial: LEAST_PAGES, maximum });
    let memory: 'small' | 'grown' | 'full' = 'small';
    // QuickJS cannot always say that it ran out, as that takes memory too. A refusal to grow always tells.
    const grow = wasmMemory.grow.bind(wasmMemory);
    wasmMemory.grow = (pages) => {
      memory = 'full';
      const before = grow(pages);
      memory = 'grown';
      return before;
    };
    const variant = quickjs.newVariant(build, { wasmModule, wasmMemory });
    const vm = (await quickjs.newQuickJSWASMModuleFromVariant(variant)).newContext();
    vm.runtime.setMaxStackSize(Math.min(limits.scriptStackBytes, MOST_STACK));

    /** The length of the input of each call under way, which counts as the script's memory. */
    const calls = new Map<number, number>();
    let [lastId, unanswered, inputBytes, printed] = [0, 0, 0, 0];
    let returned: Ending | undefined;
    let over = false;

    function end(ending: Ending, reusable = true): void {
      if (over) return;
      over = true;
      resume = undefined;
      // A thread whose memory has grown is ended, which gives that memory back at once.
      if (memory === 'full') ending = { kind: 'limit', limit: 'scriptMemoryBytes' };
      tell({ type: 'ended', ending, reusable: reusable && memory === 'small' });
    }

    /** The script is still running here, so its thread has to go. */
    const reach = (limit: 'scriptCalls' | 'scriptMemoryBytes') => end({ kind: 'limit', limit }, false);

    function nextId(): number {
      if (++lastId > limits.scriptCalls) reach('scriptCalls');
      unanswered++;
      return lastId;
    }

    /** One character past the limit is kept, by which a cut is known. */
    const textOf = (json: QuickJSHandle) =>
      String(JSON.parse(vm.getString(json))).slice(0, limits.scriptOutputChars + 1);

    const exits: Record<keyof Exits, (first: QuickJSHandle, second: QuickJSHandle) => unknown> = {
      call(name, json) {
        const [id, input] = [nextId(), vm.getString(json)];
        calls.set(id, input.length);
        inputBytes += input.length;
        if (memory === 'full' || inputBytes > limits.scriptMemoryBytes) reach('scriptMemoryBytes');
        if (!over) tell({ type: 'call', id, name: vm.getString(name).slice(0, 100), input });
        return id;
      },
      timer(ms) {
        const id = nextId();
        if (!over) tell({ type: 'timer', id, ms: vm.getNumber(ms) || 0 });
        return id;
      },
      print(json) {
        if (printed > limits.scriptOutputChars) return;
        const text = `${printed > 0 ? '\n' : ''}${textOf(json)}`;
        printed += text.length || 1;
        tell({ type: 'output', text });
      },
      returned(json) {
        returned = { kind: 'returned', value: textOf(json) };
      },
      threw(json, stack) {
        const line = new RegExp(`[ (]${FILE}:(\\d+)`).exec(vm.getString(stack))?.[1];
        returned = { kind: 'threw', error: textOf(json), line: line ? Number(line) : undefined };
      },
    };
    const handed = vm.newObject();
    for (const [name, exit] of Object.entries(exits)) {
      const handle = vm.newFunction(name, (first, second) => {
        const id = over ? undefined : exit(first, second);
        return typeof id === 'number' ? vm.newNumber(id) : undefined;
      });
      vm.setProp(handed, name, handle);
    }
    const setUp = vm.evalCode(guestSource, 'guest').unwrap();
    const entrances = vm
      .callFunction(setUp, vm.undefined, handed, vm.newString(JSON.stringify(tools)))
      .unwrap();

    function enter(name: keyof Entrances, ...values: QuickJSHandle[]): void {
      if (memory === 'full') return;
      const result = vm.callMethod(entrances, name, values);
      if (result.error && name !== 'fail') enter('fail', result.error);
      else result.dispose();
      for (const value of values) value.dispose();
    }

    /** Lets the script run until it can only wait. Like a Node program, it outlives its return by its calls. */
    function step(work: () => void): void {
      try {
        work();
        while (vm.runtime.hasPendingJob() && memory !== 'full' && returned?.kind !== 'threw') {
          vm.runtime.executePendingJobs(1).dispose();
        }
      } catch (error) {
        // The thread's own stack can run out first, which leaves QuickJS in no state to go on.
        if (error instanceof RangeError)
          end({ kind: 'threw', error: 'InternalError: stack overflow' }, false);
        else end({ kind: 'crashed', error: String(error) }, false);
      }
      if (memory === 'full') reach('scriptMemoryBytes');
      else if (returned && (returned.kind === 'threw' || calls.size === 0)) end(returned);
      else if (unanswered === 0) end({ kind: 'stuck' });
      else if (!over) tell({ type: 'waiting' });
    }

    resume = (id, { ok, json }) => {
      unanswered--;
      inputBytes -= calls.get(id) ?? 0;
      calls.delete(id);
      step(() => enter('answer', vm.newNumber(id), ok ? vm.true : vm.false, vm.newString(json)));
    };
    tell({ type: 'started' });
    step(() => {
      // The code begins on the first line, so that the lines of an error are its own.
      const main = vm.evalCode(`(async () => {${code}\n})`, FILE, { type: 'global' });
      if (main.error) enter('fail', main.error);
      else enter('run', main.value);
    });
  }

  const realNow = Date.now;
  port.on('message', (order: ToThread) => {
    const skew = order.now - realNow();
    Date.now = () => realNow() + skew;
    if (order.type === 'start') void start(order.program);
    else resume?.(order.id, order.answer);
  });
}
