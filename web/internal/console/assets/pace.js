// paced returns a function that asks for work to be done. Calls never overlap, and those made meanwhile
// share one later run. A run is followed by a rest, which grows when the server is slow.
export function paced(rest, work) {
  let busy = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (busy) return;
    busy = true;
    while (wanted) {
      wanted = false;
      const began = performance.now();
      const failed = await work().then(() => false, () => true);
      wanted ||= failed;
      const pause = failed ? 3000 : Math.max(rest, Math.min(3000, 2 * (performance.now() - began)));
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
    busy = false;
  };
}
