#pragma once

int mark(void);
