// paced returns a function that asks for work to be done. Calls never overlap, and those made meanwhile
// share one later run. A run is followed by a rest, which grows when the server is slow, and which
// { urgent: true } skips. Work that fails is tried again.
export function paced(rest, work) {
  let busy = false;
  let wanted = false;
  let hurried = false;
  let wake;
  return async ({ urgent = false } = {}) => {
    wanted = true;
    hurried ||= urgent;
    if (urgent) wake?.();
    if (busy) return;
    busy = true;
    while (wanted) {
      wanted = hurried = false;
      const began = performance.now();
      const failed = await work().then(() => false, () => true);
      wanted ||= failed;
      const pause = failed ? 3000 : Math.max(rest, Math.min(3000, 2 * (performance.now() - began)));
      if (!hurried) await new Promise((resolve) => setTimeout((wake = resolve), pause));
    }
    busy = false;
  };
}
