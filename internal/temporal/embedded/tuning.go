package embedded

import (
	"time"

	dc "go.temporal.io/server/common/dynamicconfig"
)

// unlimited puts a rate limit out of the way. The server has one tenant, so there is nobody to protect.
const unlimited = 1_000_000

// tuning fits Temporal's defaults, which suit a shared cluster, to one process with one client.
func tuning() dc.StaticClient {
	return dc.StaticClient{
		// Nothing calls home.
		dc.EnableServerVersionCheck.Key(): false,

		// Latency. At the default of 20 polls a second, each step of a workflow waits up to 50 ms.
		dc.TransferProcessorMaxPollRPS.Key():         10_000,
		dc.TimerProcessorMaxTimeShift.Key():          100 * time.Millisecond,
		dc.EnableActivityEagerExecution.Key():        true,
		dc.EnableEagerWorkflowStart.Key():            true,
		dc.MatchingNumTaskqueueReadPartitions.Key():  1,
		dc.MatchingNumTaskqueueWritePartitions.Key(): 1,
		dc.WorkflowIdReuseMinimalInterval.Key():      time.Duration(0),

		// Berth stores no payload outside Temporal, and looking for them walks every event.
		dc.ExternalPayloadsEnabled.Key(): false,

		// These serve replication between clusters and features that Berth does not use, and add to every write.
		dc.EnableTransitionHistory.Key(): false,
		dc.EnableChasm.Key():             false,

		// Visibility serves the UI and the search for terminated runs. Both can wait, so it must not compete with scheduling.
		// A write has the workflow's state of that moment, so most states that last under a second are never written.
		dc.VisibilityProcessorMaxPollRPS.Key():           1,
		dc.VisibilityTaskBatchSize.Key():                 1000,
		dc.VisibilityProcessorSchedulerWorkerCount.Key(): 2,

		// A restart repeats the tasks since the last checkpoint before it gets to new ones.
		dc.TransferProcessorUpdateAckInterval.Key():   2 * time.Second,
		dc.TimerProcessorUpdateAckInterval.Key():      5 * time.Second,
		dc.VisibilityProcessorUpdateAckInterval.Key(): 5 * time.Second,

		// Recovery from an outage of the database, and from a fault in workflow code once it is fixed.
		// A task whose write had an unknown outcome is found only by polling, by default after minutes.
		dc.TransferProcessorMaxPollInterval.Key():     2 * time.Second,
		dc.TimerProcessorMaxPollInterval.Key():        5 * time.Second,
		dc.AcquireShardInterval.Key():                 5 * time.Second,
		dc.TransferProcessorPollBackoffInterval.Key(): time.Second,
		dc.TimerProcessorPollBackoffInterval.Key():    time.Second,
		dc.WorkflowTaskRetryMaxInterval.Key():         30 * time.Second,

		// Memory. Waiting runs are read back from the database when they wake.
		dc.HistoryCacheHostLevelMaxSize.Key():             4096,
		dc.EventsHostLevelCacheMaxSizeBytes.Key():         16 << 20,
		dc.TransferProcessorSchedulerWorkerCount.Key():    128,
		dc.TimerProcessorSchedulerWorkerCount.Key():       64,
		dc.MemoryTimerProcessorSchedulerWorkerCount.Key(): 8,

		// These would hand work to Temporal's worker service, which is not run.
		dc.EnableParentClosePolicyWorker.Key(): false,
		dc.FrontendEnableBatcher.Key():         false,
		dc.FrontendEnableSchedules.Key():       false,

		dc.EnableCancelWorkerPollsOnShutdown.Key(): true,

		dc.FrontendRPS.Key():                                         unlimited,
		dc.FrontendMaxNamespaceRPSPerInstance.Key():                  unlimited,
		dc.FrontendMaxNamespaceVisibilityRPSPerInstance.Key():        1000,
		dc.FrontendMaxConcurrentLongRunningRequestsPerInstance.Key(): unlimited,
		dc.FrontendPersistenceMaxQPS.Key():                           unlimited,
		dc.HistoryRPS.Key():                                          unlimited,
		dc.HistoryPersistenceMaxQPS.Key():                            unlimited,
		dc.MatchingRPS.Key():                                         unlimited,
		dc.MatchingPersistenceMaxQPS.Key():                           unlimited,

		dc.AdminMatchingNamespaceToPartitionDispatchRate.Key():          float64(unlimited),
		dc.AdminMatchingNamespaceTaskqueueToPartitionDispatchRate.Key(): float64(unlimited),
	}
}
