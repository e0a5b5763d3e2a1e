-- The activities $1 and the instances $2, each a JSON list of ids.
--
-- An engine takes the time as it goes and writes when it commits, so a long transaction brings rows whose time the
-- cursor has passed. They are found by the transaction that wrote them, if their time is at most $3.
with asked as (
  select proc_inst_id_, xmin::text as writer, id_ from act_hi_actinst
  where id_ = any (array(select json_array_elements_text($1::json)))
), writers as (
  select distinct proc_inst_id_, writer from asked where $3::timestamp is not null
), activities as (
  select id_, false as is_late from asked
  union all
  select a.id_, true from writers join act_hi_actinst a using (proc_inst_id_)
  where a.xmin::text = writer and coalesce(a.end_time_, a.start_time_) <= $3::timestamp
), instances as (
  select json_array_elements_text($2::json) as id_, false as is_late
  union all
  select p.id_, true from writers join act_hi_procinst p using (proc_inst_id_)
  where p.xmin::text = writer and coalesce(p.end_time_, p.start_time_) <= $3::timestamp
)
select id_ as id, false as is_instance, is_late, proc_inst_id_ as instance, proc_def_id_ as definition,
  act_id_ as activity, act_type_ as kind, assignee_ as assignee, start_time_ as start, end_time_ as end,
  {thread} as thread, {sequence} as sequence, {is_cancelled} as is_cancelled, null as reason
from activities join act_hi_actinst using (id_)
union all
select id_, true, is_late, proc_inst_id_, proc_def_id_, null, null, null, start_time_, end_time_, null, null,
  {is_deleted}, delete_reason_
from instances join act_hi_procinst p using (id_)
