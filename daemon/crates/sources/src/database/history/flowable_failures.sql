-- The jobs that have failed and not yet succeeded. Flowable keeps no history of them.
select correlation_id_ || ':' || attempt as id, process_instance_id_ as instance, proc_def_id_ as definition,
  element_id_ as activity, exception_msg_ as error, case when $1::timestamp is null then create_time_ end as time
from (
  select correlation_id_, retries_::text as attempt, process_instance_id_, proc_def_id_, element_id_, exception_msg_, create_time_
  from act_ru_timer_job where exception_stack_id_ is not null
  union all
  select correlation_id_, retries_::text, process_instance_id_, proc_def_id_, element_id_, exception_msg_, create_time_
  from act_ru_job where exception_stack_id_ is not null
  union all
  select correlation_id_, retries_::text, process_instance_id_, proc_def_id_, element_id_, exception_msg_, create_time_
  from act_ru_external_job where exception_msg_ is not null
  union all
  select correlation_id_, 'last', process_instance_id_, proc_def_id_, element_id_, exception_msg_, create_time_
  from act_ru_deadletter_job
) as jobs
where correlation_id_ is not null and process_instance_id_ is not null and element_id_ is not null
