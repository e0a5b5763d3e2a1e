//! A real Apache Kafka broker on loopback, shared by all tests of a run. Each test uses topics of its own.

use std::fs;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Command;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::leash::{Leash, free_ports};
use crate::maven::{JVM, can_run, class_path};
use crate::{Outcome, PATIENCE, eventually, repository};

/// The one user of the secure listener, who logs in with SCRAM-SHA-512.
const USER: &str = "weir";
/// That user's password.
pub const PASSWORD: &str = "correct-horse-battery";

/// Its session is long, so that a busy machine does not have it fenced.
static BROKER: LazyLock<Broker> = LazyLock::new(|| Broker::start(Duration::from_secs(60)));

/// The shared broker, started on first use. Without Java and Maven the calling test is skipped.
#[track_caller]
pub fn broker() -> Option<&'static Broker> {
    can_run().then(|| &*BROKER)
}

/// Like [`broker`], but for the calling test alone, which may thus restart it.
#[track_caller]
pub fn own_broker() -> Option<Broker> {
    // A restart waits for the old session to end.
    can_run().then(|| Broker::start(Duration::from_secs(6)))
}

/// A broker that is also its own KRaft controller.
pub struct Broker {
    /// The plain listener.
    pub address: String,
    /// The listener that asks for TLS and SASL.
    secure_address: String,
    /// The listener that asks for a token: a JWT with no signature, whose scope is `events`.
    pub oauth_address: String,
    /// The certificate of the secure listener, in PEM.
    certificate: PathBuf,
    folder: PathBuf,
    classpath: String,
    leash: Leash,
}

impl Broker {
    fn start(session: Duration) -> Self {
        let folder = tempfile::Builder::new().prefix("weir-kafka-").tempdir().expect("a temporary folder").keep();
        let (classpath, ports @ [plain, secure, oauth, _]) = (class_path("tests/kafka/pom.xml", &folder), free_ports());
        make_certificate(&folder);
        fs::write(folder.join("server.properties"), properties(ports, session)).expect("the broker's settings");

        let user = format!("SCRAM-SHA-512=[name={USER},password={PASSWORD}]");
        let mut format = Command::new("java");
        format.current_dir(&folder).args(JVM).args(["-cp", &classpath, "kafka.tools.StorageTool", "format"]);
        Outcome::of(format.args(["-t", "d2Vpci10ZXN0LWJyb2tlcg", "-c", "server.properties", "--add-scram", &user]))
            .exits(0);

        let mut server = Leash::command("KILL", &folder);
        server.arg("java").args(JVM).args(["-cp", &classpath, "kafka.Kafka", "server.properties"]);
        Self {
            address: format!("127.0.0.1:{plain}"),
            secure_address: format!("127.0.0.1:{secure}"),
            oauth_address: format!("127.0.0.1:{oauth}"),
            certificate: folder.join("broker.pem"),
            leash: Leash::start(&mut server, plain),
            folder,
            classpath,
        }
    }

    /// Kills it, does something `meanwhile`, and starts it again.
    pub fn restart(&self, meanwhile: impl FnOnce()) {
        self.leash.restart(meanwhile);
    }

    /// The file to which a partition's records are written.
    pub fn segment(&self, topic: &str, partition: i32) -> PathBuf {
        let files =
            fs::read_dir(self.folder.join(format!("data/{topic}-{partition}"))).expect("the partition's folder");
        let segments = files.flatten().map(|file| file.path()).filter(|path| path.extension() == Some("log".as_ref()));
        segments.max().expect("a segment")
    }

    /// Leaves the user of the secure listener one right, to read `topic`, and none on `group`.
    pub fn allow_only_reading(&self, topic: &str, group: &str) {
        let mut java = Command::new("java");
        java.args(JVM).args(["-cp", &self.classpath]).arg(repository().join("tests/kafka/Rights.java"));
        Outcome::of(java.args([&self.address, USER, topic, group])).exits(0);
    }

    /// The keys of a source that reads over TLS and SASL, with the password in the variable `KAFKA_PASSWORD`.
    pub fn secure_settings(&self) -> String {
        let Self { secure_address, certificate, .. } = self;
        format!(
            r#"brokers = "{secure_address}"
               secrets = {{ "sasl.password" = {{ env = "KAFKA_PASSWORD" }} }}
               properties."security.protocol" = "SASL_SSL"
               properties."ssl.ca.location" = {certificate:?}
               properties.sasl = {{ mechanism = "SCRAM-SHA-512", username = "{USER}" }}
            "#
        )
    }

    /// Settings for a client, with these `properties` added.
    pub fn config(&self, properties: &[(&str, &str)]) -> ClientConfig {
        let all = [("bootstrap.servers", self.address.as_str())].into_iter().chain(properties.iter().copied());
        all.map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Creates a topic, and waits until it can be written to.
    pub fn create_topic(&self, topic: &str, partitions: i32) {
        self.create_topic_with(topic, partitions, &[]);
    }

    /// The same, with these `settings`.
    pub fn create_topic_with(&self, topic: &str, partitions: i32, settings: &[(&str, &str)]) {
        let admin = self.admin();
        let new = NewTopic { config: settings.into(), ..NewTopic::new(topic, partitions, TopicReplication::Fixed(1)) };
        // One of the same name may still be on its way out.
        eventually("a topic to be created", || block_on(admin.create_topics([&new], &patient())).ok()?.pop()?.ok());
        self.wait_for(topic, partitions);
    }

    /// Gives a topic more partitions, `total` in all.
    pub fn add_partitions(&self, topic: &str, total: i32) {
        let more = NewPartitions::new(topic, total as usize);
        block_on(self.admin().create_partitions([&more], &patient()))
            .expect("an answer")
            .remove(0)
            .expect("partitions");
        self.wait_for(topic, total);
    }

    /// Deletes a topic.
    pub fn delete_topic(&self, topic: &str) {
        block_on(self.admin().delete_topics(&[topic], &patient())).expect("an answer").remove(0).expect("a deletion");
    }

    /// Removes a partition's records before `offset`, as retention does.
    pub fn delete_records(&self, topic: &str, partition: i32, offset: i64) {
        let mut before = TopicPartitionList::new();
        before.add_partition_offset(topic, partition, Offset::Offset(offset)).expect("an offset");
        block_on(self.admin().delete_records(&before, &patient())).expect("a deletion");
    }

    /// The offset after a partition's last record.
    pub fn end_of(&self, topic: &str, partition: i32) -> i64 {
        eventually("a partition's end", || self.admin().inner().fetch_watermarks(topic, partition, PATIENCE).ok()).1
    }

    /// A producer that neither loses nor repeats records, with these `properties` added.
    pub fn producer(&self, properties: &[(&str, &str)]) -> BaseProducer {
        self.config(properties).set("enable.idempotence", "true").create().expect("a producer")
    }

    /// Writes each payload to the partition that it comes with.
    pub fn produce(&self, topic: &str, records: impl IntoIterator<Item = (i32, impl AsRef<[u8]>)>) {
        send(&self.producer(&[]), topic, records);
    }

    /// What `group` has committed for each of the first `partitions` partitions.
    pub fn committed(&self, group: &str, topic: &str, partitions: i32) -> Vec<Option<i64>> {
        let consumer: BaseConsumer = self.config(&[("group.id", group)]).create().expect("a consumer");
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, partitions - 1);
        let list = eventually("the group's offsets", || consumer.committed_offsets(list.clone(), PATIENCE).ok());
        list.elements().iter().map(|entry| entry.offset().to_raw().filter(|&offset| offset >= 0)).collect()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config(&[]).create().expect("an admin client")
    }

    /// Waits until the first `partitions` of a topic can be written to.
    pub fn wait_for(&self, topic: &str, partitions: i32) {
        eventually("every partition to have a leader", || {
            let admin = self.admin();
            let ask = |partition| admin.inner().fetch_watermarks(topic, partition, Duration::from_secs(2)).ok();
            (0..partitions).try_for_each(|partition| ask(partition).map(drop))
        });
    }
}

/// Writes each payload to the partition that it comes with, and waits until the broker has them all.
pub fn send(producer: &BaseProducer, topic: &str, records: impl IntoIterator<Item = (i32, impl AsRef<[u8]>)>) {
    for (partition, payload) in records {
        let mut record = BaseRecord::<(), _>::to(topic).partition(partition).payload(payload.as_ref());
        while let Err((_queue_is_full, again)) = producer.send(record) {
            record = again;
            producer.flush(PATIENCE).expect("the broker takes records");
        }
    }
    producer.flush(PATIENCE).expect("the broker takes records");
}

fn make_certificate(folder: &Path) {
    let generate = ["-genkeypair", "-keyalg", "EC", "-dname", "CN=localhost", "-ext", "san=dns:localhost,ip:127.0.0.1"];
    for action in [&generate[..], &["-exportcert", "-rfc", "-file", "broker.pem"]] {
        let store = ["-keystore", "broker.p12", "-storepass", PASSWORD];
        Outcome::of(Command::new("keytool").current_dir(folder).args(action).args(store)).exits(0);
    }
}

/// Records are kept for good, as Kafka would otherwise delete those that tests date in the past.
fn properties([plain, secure, oauth, controller]: [u16; 4], session: Duration) -> String {
    let session = session.as_millis();
    format!(
        "process.roles=broker,controller
         node.id=1
         log.dirs=data
         listeners=PLAINTEXT://127.0.0.1:{plain},SASL_SSL://127.0.0.1:{secure},OAUTH://127.0.0.1:{oauth},CONTROLLER://127.0.0.1:{controller}
         controller.listener.names=CONTROLLER
         controller.quorum.voters=1@127.0.0.1:{controller}
         listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,OAUTH:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
         ssl.keystore.location=broker.p12
         ssl.keystore.password={PASSWORD}
         sasl.enabled.mechanisms=SCRAM-SHA-512
         listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
         listener.name.oauth.sasl.enabled.mechanisms=OAUTHBEARER
         listener.name.oauth.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
             unsecuredLoginStringClaim_sub=broker unsecuredValidatorRequiredScope=events;
         listener.name.oauth.oauthbearer.connections.max.reauth.ms=3600000
         auto.create.topics.enable=false
         offsets.topic.num.partitions=1
         offsets.topic.replication.factor=1
         transaction.state.log.num.partitions=1
         transaction.state.log.replication.factor=1
         transaction.state.log.min.isr=1
         log.retention.ms=-1
         log.cleaner.dedupe.buffer.size=2097152
         log.cleaner.backoff.ms=500
         authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
         super.users=User:ANONYMOUS
         allow.everyone.if.no.acl.found=true
         broker.session.timeout.ms={session}
        "
    )
}

fn patient() -> AdminOptions {
    AdminOptions::new().operation_timeout(Some(PATIENCE)).request_timeout(Some(PATIENCE))
}

/// The admin client has only asynchronous calls, and a thread of its own that completes them.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    eventually("the broker to answer", || match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => Some(answer),
        Poll::Pending => None,
    })
}
