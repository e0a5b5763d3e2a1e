//! Faults injected through librdkafka's mock cluster. All else is tested end to end, against a real broker.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};

use super::*;
use crate::InputState;
use crate::testing::{Received, Running, decoder, line};

type Cluster = MockCluster<'static, DefaultProducerContext>;

fn cluster(topics: &[&str]) -> (Cluster, KafkaSource) {
    openssl::init();
    let cluster = MockCluster::new(1).expect("a mock cluster");
    topics.iter().for_each(|topic| cluster.create_topic(topic, 2, 1).expect("a mock topic"));
    let settings = KafkaSettings::new(cluster.bootstrap_servers(), topics.iter().map(|&topic| topic.into()).collect());
    (cluster, KafkaSource::new(settings, decoder()).expect("valid settings"))
}

fn produce(cluster: &Cluster, topic: &str, case: usize) {
    let config = ClientConfig::new().set("bootstrap.servers", cluster.bootstrap_servers()).clone();
    let producer: BaseProducer = config.create().expect("a producer");
    let payload = line(case);
    producer.send(BaseRecord::<(), _>::to(topic).partition(0).payload(&payload)).expect("room in the queue");
    producer.flush(Duration::from_secs(30)).expect("the mock takes it");
}

fn at_end(received: &Received) -> bool {
    received.all_inputs(|state| matches!(state, InputState::WasAtEnd(_)))
}

fn unreachable(received: &Received) -> bool {
    received.all_inputs(|state| matches!(state, InputState::Unreachable(_)))
}

#[test]
fn an_outage_is_never_taken_for_silence_and_costs_no_event() {
    let (cluster, source) = cluster(&["orders", "payments"]);
    produce(&cluster, "orders", 0);
    let mut running = Running::start(source, Received::default());
    running.until(|received| received.caught_up && at_end(received));
    assert_eq!(
        Vec::from_iter(running.received.inputs.keys()),
        ["orders[0]", "orders[1]", "payments[0]", "payments[1]"]
    );

    cluster.broker_down(1).unwrap();
    running.until(unreachable);
    cluster.broker_up(1).unwrap();
    produce(&cluster, "payments", 1);
    running.until(|received| received.cases().len() == 2 && at_end(received));
    assert_eq!(running.stop().numbers(), [0, 1]);
}

#[test]
fn a_broker_that_hangs_without_closing_its_connections_is_unreachable() {
    let (cluster, source) = cluster(&["orders"]);
    let mut running = Running::start(source, Received::default());
    running.until(at_end);
    cluster.broker_round_trip_time(1, Duration::from_secs(600)).unwrap();
    running.until(unreachable);
    running.stop();
}

#[test]
fn a_topic_that_was_never_reached_is_an_input_all_the_same() {
    let (cluster, source) = cluster(&["orders"]);
    cluster.broker_down(1).unwrap();
    let mut running = Running::start(source, Received::default());
    running.until(|received| received.inputs.contains_key("orders"));
    assert!(!running.stop().caught_up);
}
