export interface LatencySummary {
  count: number;
  p50: number;
  p95: number;
  max: number;
}

function nearestRank(sorted: readonly number[], percent: number): number {
  return sorted[Math.ceil((percent * sorted.length) / 100) - 1];
}

export function summarize(durationsMs: readonly number[]): LatencySummary | null {
  const samples = durationsMs.filter((value) => Number.isFinite(value));
  if (samples.length === 0) return null;
  samples.sort();
  return {
    count: samples.length,
    p50: nearestRank(samples, 50),
    p95: nearestRank(samples, 95),
    max: samples[samples.length - 1],
  };
}
