import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** BROKER USER TOPIC GROUP: lets the user read the topic, and do nothing else with it or the group. */
public class Rights {
    public static void main(String[] args) throws Exception {
        var user = "User:" + args[1];
        var mayRead = new AclBinding(
                new ResourcePattern(ResourceType.TOPIC, args[2], PatternType.LITERAL),
                new AccessControlEntry(user, "*", AclOperation.READ, AclPermissionType.ALLOW));
        var mayNothing = new AclBinding(
                new ResourcePattern(ResourceType.GROUP, args[3], PatternType.LITERAL),
                new AccessControlEntry(user, "*", AclOperation.ALL, AclPermissionType.DENY));
        try (var admin = Admin.create(Map.of("bootstrap.servers", args[0]))) {
            admin.createAcls(List.of(mayRead, mayNothing)).all().get();
        }
    }
}
