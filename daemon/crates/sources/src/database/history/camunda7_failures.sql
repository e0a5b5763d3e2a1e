-- Failed jobs after $1 from the job log, or the jobs that are failing if the history level keeps no such log.
select id_ as id, process_instance_id_ as instance, process_def_id_ as definition,
  coalesce(failed_act_id_, act_id_) as activity, job_exception_msg_ as error, timestamp_ as time
from act_hi_job_log
where job_exception_stack_id_ is not null and job_state_ = 1 and process_instance_id_ is not null
  and ($1::timestamp is null or timestamp_ > $1::timestamp)
union all
select id_ || ':' || retries_, process_instance_id_, process_def_id_, failed_act_id_, exception_msg_,
  case when $1::timestamp is null then create_time_ end
from act_ru_job
where exception_stack_id_ is not null and process_instance_id_ is not null
  and (select value_ from act_ge_property where name_ = 'historyLevel') <> '3'
union all
select id_ || ':' || retries_, proc_inst_id_, proc_def_id_, act_id_, error_msg_, null
from act_ru_ext_task where error_msg_ is not null and retries_ is not null
