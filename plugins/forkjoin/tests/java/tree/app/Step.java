package app;

import base.*;

abstract class Step extends Job {}
