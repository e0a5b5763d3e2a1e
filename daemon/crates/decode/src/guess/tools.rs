//! The exports of common tools, which are plain rows once it is known where they are and what their fields mean.

/// A tool's records.
pub(super) struct Tool {
    /// What they are called.
    pub name: &'static str,
    /// Keys that one of them has. Letter case and punctuation do not count.
    pub keys: &'static str,
    /// `setting=value`. Of several fields, with `|` between them, the one that most records have is taken. A setting that
    /// ends with `?` is taken only if its values differ.
    pub settings: &'static str,
    /// What `--where` must keep, as the other records are no work.
    pub work: Option<&'static str>,
    /// Whether a name may end with what it was run on, in parentheses.
    pub has_tags: bool,
}

const fn tool(name: &'static str, keys: &'static str, settings: &'static str) -> Tool {
    Tool { name, keys, settings, work: None, has_tags: false }
}

/// Where one file holds the records of two, the first counts, and of one at two depths the more numerous.
pub(super) const TOOLS: [Tool; 16] = [
    tool(
        "Jaeger traces",
        "traceid spanid operationname starttime duration",
        "case=traceID activity=operationName start=startTime duration=duration duration_unit=us id=spanID \
         status=tags.error end_words=false failed_words=true",
    ),
    tool(
        "Zipkin spans",
        "traceid id timestamp duration",
        "case=traceId activity=name start=timestamp duration=duration duration_unit=us status=tags.error \
         failed_words=*",
    ),
    Tool {
        work: Some("type=Pod"),
        has_tags: true,
        ..tool(
            "Argo workflows",
            "displayname type phase startedat",
            "case=outer.metadata.uid|outer.metadata.name|boundaryID activity=templateName|displayName \
             start=startedAt end=finishedAt status=phase",
        )
    },
    tool(
        "Camunda 8 flow node instances",
        "processinstancekey flownodeid startdate",
        "case=processInstanceKey activity=flowNodeId start=startDate end=endDate instance=flowNodeInstanceKey|key \
         status=state",
    ),
    tool(
        "GitHub Actions jobs",
        "runid conclusion startedat",
        "case=run_id activity=name start=started_at end=completed_at status=conclusion resource=runner_name",
    ),
    tool(
        "GitHub Actions runs",
        "workflowid runnumber conclusion",
        "case=id activity=name|workflow_id start=run_started_at|created_at end=updated_at status=conclusion",
    ),
    tool(
        "GitLab CI jobs",
        "stage pipeline startedat finishedat",
        "case=pipeline.id activity=name start=started_at end=finished_at status=status resource=runner.id",
    ),
    tool(
        "Jenkins stages",
        "name starttimemillis durationmillis",
        "case=outer.id|build_name activity=name start=startTimeMillis|start_time_millis duration=durationMillis|duration_millis status=status",
    ),
    tool(
        "Airflow task instances",
        "taskid dagid startdate enddate",
        "case=dag_run_id|run_id|execution_date process=dag_id activity=task_id start=start_date end=end_date \
         status=state",
    ),
    Tool {
        has_tags: true,
        ..tool(
            "a Nextflow trace",
            "taskid status submit",
            "activity=process|name start=start|submit end=complete duration=duration status=status",
        )
    },
    tool("Slurm accounting", "jobid jobname start end", "activity=JobName start=Start end=End status=State"),
    tool(
        "dbt run results",
        "uniqueid timing threadid executiontime",
        "case=outer.metadata.invocation_id activity=unique_id start=timing.0.started_at duration=execution_time \
         duration_unit=s status=status",
    ),
    tool(
        "an HTTP archive (HAR)",
        "starteddatetime time request response",
        "activity=request.url start=startedDateTime duration=time duration_unit=ms",
    ),
    tool(
        "Chrome trace events",
        "ph ts pid tid",
        "case=tid activity=name start=ts duration=dur duration_unit=us time_format=epoch-us lifecycle=ph \
         start_words=b end_words=e,x skipped_words=m,i,c,n,o,d,p,r,s,t,f,v",
    ),
    tool(
        "Cromwell's metadata",
        "executionstatus shardindex",
        "case=outer.id activity=outer.key start=start end=end status=executionStatus failed_words=retryablefailure",
    ),
    tool(
        "Conductor tasks",
        "workflowinstanceid referencetaskname starttime endtime",
        "case=workflowInstanceId activity=referenceTaskName start=startTime end=endTime status=status \
         end_words=completed_with_errors failed_words=failed_with_terminal_error",
    ),
];

/// Objects that only carry a record: their keys, and the key under which it is.
pub(super) const ENVELOPES: [(&str, &str); 3] =
    [("op after source", "after"), ("index source", "_source"), ("schema payload", "payload")];
