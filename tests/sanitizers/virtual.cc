// For a virtual call, UndefinedBehaviorSanitizer probes memory through a pipe. For a throw,
// AddressSanitizer asks for the signal stack.
#include <iostream>
#include <stdexcept>

int main()
{
	try {
		throw std::runtime_error("thrown");
	} catch (const std::exception &error) {
		std::cout << error.what() << '\n';
	}
}
